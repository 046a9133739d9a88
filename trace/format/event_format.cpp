#include "trace/format/event_format.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "trace/format/declaration.h"
#include "trace/format/field_text.h"
#include "trace/format/traceevent.h"
#include "tracefs/notes.h"

namespace trace::format {
namespace {

using Convert = ArgumentCompiler::Text;

/// The letters after %p that print the bytes at the pointer.
constexpr std::string_view kByteExtensions = "MmIiUh";

bool is_common(const Field& field) {
  return field.name.starts_with("common_") && field.offset < 12;
}

bool is_for_pairing(const Field& field) {
  return field.name == kFrameField || field.name == kFrameBiasField ||
         field.name == kEntryTimeField;
}

/// A symbol is looked up in the maps of the moment, and a speller keeps its text in the field.
bool needs_only_payload(const Field& field) {
  return field.display != schema::Display::symbol && field.speller == nullptr &&
         std::ranges::all_of(field.members, needs_only_payload);
}

Convert convert_pointer(char extension, ArgumentCompiler::Number number,
                        const TracedKernel& kernel) {
  return [extension, address = std::move(number.compute), &kernel](std::string_view payload,
                                                                   const Conversion&, Buffer& out) {
    const std::uint64_t value = address(payload);
    if (extension != 0)
      return add_function(out, value, extension == 'S' || extension == 'F', kernel);
    out.add(value == 0 ? "(nil)" : "0x");
    if (value != 0) out.add_hex(value);
  };
}

/// Nothing for a conversion that only the library knows.
Convert convert(const Conversion& conversion, const tep_print_arg* argument, Decoding decoding,
                ArgumentCompiler& compiler, const TracedKernel& kernel) {
  if (conversion.letter == 's') return compiler.text(argument);
  if (conversion.letter == 'p') {
    if (kByteExtensions.find(conversion.extension) != std::string_view::npos) return {};
    return convert_pointer(conversion.extension, compiler.number(argument), kernel);
  }
  auto number = compiler.number(argument).compute;
  if (conversion.letter == 'c') {
    return [number](std::string_view payload, const Conversion& as, Buffer& out) {
      const auto letter = static_cast<char>(number(payload));
      as.add_text(out, {&letter, 1});
    };
  }
  if (std::string_view("diuxXo").find(conversion.letter) == std::string_view::npos) return {};
  const Field* field = argument->type == TEP_PRINT_FIELD ? compiler.plain_field(argument) : nullptr;
  if (decoding == Decoding::full && conversion.is_signed() && field != nullptr && !field->is_list &&
      field->kind == Value::Kind::signed_integer) {
    return [field](std::string_view payload, const Conversion& as, Buffer& out) {
      as.add_number(out, field->read(payload).bits);
    };
  }
  return [number](std::string_view payload, const Conversion& as, Buffer& out) {
    as.add_number(out, number(payload));
  };
}

void collect_labels(const tep_print_arg* argument, const ArgumentCompiler& compiler,
                    std::vector<EventFormat::Labels>& all) {
  if (argument == nullptr) return;
  if (argument->type == TEP_PRINT_OP) {
    collect_labels(argument->op.left, compiler, all);
    collect_labels(argument->op.right, compiler, all);
  }
  const bool are_flags = argument->type == TEP_PRINT_FLAGS;
  if (!are_flags && argument->type != TEP_PRINT_SYMBOL) return;
  const tep_print_arg* subject = are_flags ? argument->flags.field : argument->symbol.field;
  while (subject != nullptr && subject->type == TEP_PRINT_OP) subject = subject->op.left;
  if (const Field* field = compiler.plain_field(subject)) {
    const char* separator = are_flags ? argument->flags.delim : nullptr;
    all.push_back(
        {field->name, are_flags, separator != nullptr ? separator : "", labels_of(*argument)});
  }
}

/// An "unsigned long" that is printed as an address is one.
void mark_pointer(const Field& recorded, char extension, std::vector<Field>& shown) {
  const auto field = std::ranges::find(shown, recorded.name, &Field::name);
  if (field == shown.end() || field->is_list || field->kind == Value::Kind::text) return;
  field->kind = Value::Kind::pointer;
  field->notation = Field::Notation::hex;
  if (extension != 0) field->display = schema::Display::symbol;
}

/// A condition takes these for fixed numbers, whatever an event calls its own.
bool is_well_known(const Label& label) {
  return errno_named(label.text) || label.text.starts_with("SIG") || label.text == "true" ||
         label.text == "false" || label.text == "NULL";
}

/// A field that is printed by __print_symbolic is an enum, also in a key and in a condition.
void mark_enum(const tep_print_arg& argument, const ArgumentCompiler& compiler,
               std::vector<Field>& shown) {
  const Field* recorded =
      argument.type == TEP_PRINT_SYMBOL ? compiler.plain_field(argument.symbol.field) : nullptr;
  if (recorded == nullptr || recorded->is_list || recorded->kind == Value::Kind::text) return;
  const auto field = std::ranges::find(shown, recorded->name, &Field::name);
  const std::vector<Label> labels = labels_of(argument);
  if (field == shown.end() || field->display != schema::Display::plain ||
      std::ranges::any_of(labels, is_well_known))
    return;
  field->display = schema::Display::enumeration;
  for (const Label& label : labels) {
    if (label.value >= 0) field->enumerators.push_back({base::printable(label.text), label.value});
  }
}

/// The field that a conversion prints as bytes: as an address, a UUID or in hex. Null if none.
const Field* printed_as_bytes(const Conversion& conversion, const tep_print_arg& argument,
                              const ArgumentCompiler& compiler) {
  if (argument.type == TEP_PRINT_HEX || argument.type == TEP_PRINT_HEX_STR) {
    const tep_print_arg* array = argument.hex.field;
    const bool is_dynamic = array != nullptr && array->type == TEP_PRINT_DYNAMIC_ARRAY;
    return is_dynamic ? compiler.dynamic_field(*array) : compiler.plain_field(array);
  }
  const bool takes_bytes = conversion.letter == 'p' &&
                           kByteExtensions.find(conversion.extension) != std::string_view::npos;
  return takes_bytes ? compiler.plain_field(&argument) : nullptr;
}

/// A char array that is printed as bytes is no string, and does not end at a NUL.
void mark_bytes(const Field& recorded, std::vector<Field>& shown) {
  const auto field = std::ranges::find(shown, recorded.name, &Field::name);
  if (field == shown.end() || field->is_list || field->kind != Value::Kind::text) return;
  field->kind = Value::Kind::unsigned_integer;
  field->is_list = true;
}

}  // namespace

EventFormat::EventFormat(std::string system, std::string_view text, const TracedKernel& kernel,
                         Decoding decoding, const std::function<bool()>& is_parsable)
    : system_(std::move(system)), kernel_(kernel) {
  const tracefs::RecordedFormat parts =
      decoding == Decoding::full ? tracefs::split_values(text) : tracefs::RecordedFormat{text};
  Declaration declaration = read_declaration(parts.format, kernel.order, kernel.long_size);
  name_ = std::move(declaration.name);
  recorded_ = std::move(declaration.fields);
  const bool are_added = !parts.values.empty() && !parts.values.front().field.empty();
  const bool shows_recorded = parts.values.empty() || are_added;
  for (const Field& field : recorded_) {
    fixed_size_ = std::max<std::size_t>(fixed_size_, field.offset + field.size);
    if (declaration.is_probe && field.name.starts_with("__probe_")) {
      site_fields_.push_back(field);
    } else if (shows_recorded && !is_common(field) && !is_for_pairing(field) &&
               !field.name.starts_with(kAddedFieldPrefix)) {
      fields_.push_back(field);
    }
  }
  if (shows_recorded && !declaration.prints_as_fields && (!is_parsable || is_parsable()))
    compile(are_added ? parts.format : text, decoding);
  for (const schema::Value& value : parts.values) {
    // The event's own text would show the field that is replaced.
    const auto is_replaced = [&](const Field& field) { return field.name == value.name; };
    if (are_added && std::erase_if(fields_, is_replaced) > 0) printer_ = Printer::fields;
    fields_.push_back(field_for(value, recorded_));
  }
  if (are_added) added_ = std::min(parts.values.size(), fields_.size());
  field_printer_ = FieldPrinter(site_fields_, fields_, fixed_size_, kernel_);
  if (printer_ == Printer::library || !std::ranges::all_of(fields_, needs_only_payload))
    prints_alone_ = false;
}

void EventFormat::compile(std::string_view text, Decoding decoding) {
  auto library = std::make_unique<LibraryFormat>(system_, text, kernel_);
  if (library->event() == nullptr) return;
  ArgumentCompiler compiler(recorded_, kernel_);
  const tep_print_arg* next = library->event()->print_fmt.args;
  const auto take = [&] { return std::exchange(next, next != nullptr ? next->next : nullptr); };
  bool complete = true;
  bool has_character = false;
  for (const Conversion& conversion : read_conversions(library->event()->print_fmt.format)) {
    Step& step = steps_.emplace_back(Step{Snippet(conversion.before)});
    if (conversion.letter == 0) break;
    ArgumentCompiler::Number star;
    if (conversion.star != Conversion::Star::none) star = compiler.number(take());
    const tep_print_arg* argument = take();
    if (argument == nullptr) return;
    collect_labels(argument, compiler, labels_);
    const Convert print = convert(conversion, argument, decoding, compiler, kernel_);
    if (const Field* field = compiler.plain_field(argument);
        field && print && conversion.letter == 'p') {
      mark_pointer(*field, conversion.extension, fields_);
    }
    if (const Field* field = printed_as_bytes(conversion, *argument, compiler))
      mark_bytes(*field, fields_);
    if (conversion.letter == 'p' && conversion.extension != 0) prints_alone_ = false;
    complete = complete && print != nullptr;
    has_character = has_character || conversion.letter == 'c';
    if (star.compute) {
      compiler.limit(star, 0, Conversion::kMaxWidth);
      step.print = [=](std::string_view payload, Buffer& out) {
        print(payload, conversion.with_star(star.compute(payload)), out);
      };
    } else {
      step.print = [=](std::string_view payload, Buffer& out) { print(payload, conversion, out); };
    }
  }
  if (compiler.is_broken()) return;
  library_limits_ = compiler.limits();
  const bool is_compiled = complete && !compiler.needs_library();
  if (!is_compiled && has_character) return;  // The library garbles a "%c" and all that follows.
  for (next = library->event()->print_fmt.args; next != nullptr; next = next->next)
    mark_enum(*next, compiler, fields_);
  if (is_compiled) {
    printer_ = Printer::compiled;
  } else {
    printer_ = Printer::library;
    library_ = std::move(library);
  }
}

const Field* EventFormat::find(std::string_view name) const {
  const Field* shown = find_field(fields_, name);
  return shown != nullptr ? shown : find_field(recorded_, name);
}

bool EventFormat::suits_library(std::string_view payload) const {
  return std::ranges::all_of(library_limits_, [&](const auto& holds) { return holds(payload); });
}

void EventFormat::print(std::string_view payload, Buffer& out) const {
  if (printer_ == Printer::fields || payload.size() < fixed_size_)
    return field_printer_.print(payload, out);
  if (printer_ == Printer::library) {
    if (!suits_library(payload)) return field_printer_.print(payload, out);
    library_->print(payload, out);
  } else {
    for (const Step& step : steps_) {
      out.add(step.before);
      if (step.print) step.print(payload, out);
    }
  }
  for (const Field& field : std::span(fields_).last(added_)) {
    out.add(' ');
    out.add(field.name);
    out.add('=');
    add_field(out, field, payload, kernel_);
  }
}

}  // namespace trace::format
