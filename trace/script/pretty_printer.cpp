#include "trace/script/pretty_printer.h"

#include <fmt/core.h>

#include "base/text.h"
#include "trace/format/field_text.h"
#include "trace/script/duration_text.h"

namespace trace::script {
namespace {

/// A system call's result above this is an address, or at least is easier to read as one.
constexpr std::int64_t kLargestDecimalResult = UINT32_MAX;

std::optional<int> errno_of_system_call(const format::Value& result) {
  const auto number = static_cast<std::int64_t>(result.bits);
  if (!result.is_number() || number >= 0 || number < -format::kMaxErrno) return std::nullopt;
  return static_cast<int>(-number);
}

}  // namespace

PrettyPrinter::Layout PrettyPrinter::layout_of(const model::EventType& type) {
  if (type.format == nullptr) return {.name = base::printable(type.name)};
  const format::EventFormat& format = *type.format;
  std::string_view name = std::string_view(type.name).substr(type.name.find(':') + 1);
  constexpr std::string_view kReturnSuffix = "__return";
  if (type.is_return && name.ends_with(kReturnSuffix)) name.remove_suffix(kReturnSuffix.size());

  // A system call's own format prints all in hex, and its result without a sign.
  const bool is_system_call = format.system().ends_with("syscalls");
  const bool has_message =
      format.site_fields().empty() && format.printer() != format::EventFormat::Printer::fields;
  Layout layout{.kind = has_message && !is_system_call ? Layout::Kind::message : Layout::Kind::call,
                .name = base::printable(name),
                .is_system_call_exit = is_system_call && name.starts_with("sys_exit")};
  for (const format::Field& field : format.fields()) {
    const bool is_result =
        layout.is_system_call_exit ? field.name == "ret" : type.is_return && field.name == "retval";
    if (is_result) {
      layout.result = &field;
    } else if (field.name != "__syscall_nr") {
      layout.arguments.push_back(&field);
    }
  }
  return layout;
}

void PrettyPrinter::begin() {
  layouts_.clear();
  for (const model::EventType& type : session_.types()) layouts_.push_back(layout_of(type));
}

void PrettyPrinter::add_call(const model::Event& event, const Layout& layout) {
  if (layout.arguments.empty())
    lines_.add(0, layout.name + (layout.is_system_call_exit ? "" : "()"));
  for (const format::Field* field : layout.arguments) {
    piece_.clear();
    if (field == layout.arguments.front()) piece_.add(layout.name + '(');
    piece_.add_escaped(field->name);
    piece_.add('=');
    format::add_field(piece_, *field, event.raw, event.type->format->kernel());
    piece_.add(field == layout.arguments.back() ? ')' : ',');
    lines_.add(1, piece_.view());
  }
  if (layout.result != nullptr) add_result(event, layout);
  if (!event.type->is_return) return;
  if (layout.result == nullptr) lines_.add(1, "returned");
  if (event.type->has_duration)
    lines_.add(2, event.duration ? duration_text(*event.duration) : "(unpaired)");
  add_function("from", event);
}

void PrettyPrinter::add_result(const model::Event& event, const Layout& layout) {
  const format::Field& field = *layout.result;
  const format::Value value = field.read(event.raw);
  const std::optional<int> code =
      layout.is_system_call_exit ? errno_of_system_call(value) : format::errno_in(value, field);
  piece_.clear();
  piece_.add("= ");
  if (code) {
    piece_.add(base::trim(fmt::format("-{} {}", *code, format::errno_name(*code))));
  } else if (layout.is_system_call_exit && value.number() > kLargestDecimalResult) {
    piece_.add(fmt::format("{:#x}", value.bits));
  } else {
    format::add_field(piece_, field, event.raw, event.type->format->kernel());
  }
  lines_.add(1, piece_.view());
}

void PrettyPrinter::add_message(const model::Event& event, const Layout& layout) {
  lines_.add(0, layout.name + ':');
  piece_.clear();
  event.type->format->print(event.raw, piece_);
  std::size_t blanks = 1;
  std::string label;  // Such as "reason: ", which stays with the word after it.
  for (const std::string_view word : base::split(piece_.view(), ' ')) {
    if (word.ends_with(':') || (word.empty() && !label.empty())) {
      label.append(word) += ' ';
    } else if (word.empty()) {
      ++blanks;
    } else {
      lines_.add(std::exchange(blanks, 1), std::exchange(label, {}).append(word));
    }
  }
  if (!label.empty()) lines_.add(blanks, base::trim(label));
}

/// That of the event's address, which for a return is in the caller.
void PrettyPrinter::add_function(std::string_view preposition, const model::Event& event) {
  const model::Frame frame = session_.frame_of(event);
  // After a tail call, one return probe returns into another's trampoline.
  const std::string_view name = frame.symbol_name();
  if (name.ends_with("kretprobe_trampoline") || name == "arch_rethook_trampoline") return;
  lines_.add(2, frame.symbol != nullptr ? fmt::format("{} {}", preposition, base::printable(name))
                                        : fmt::format("{} {:#x}", preposition, frame.ip));
}

void PrettyPrinter::sample(const model::Event& event) {
  const Layout& layout = layouts_[event.type->index];
  lines_.start(event);
  switch (layout.kind) {
    case Layout::Kind::call:
      add_call(event, layout);
      break;
    case Layout::Kind::message:
      add_message(event, layout);
      break;
    case Layout::Kind::counter:
      lines_.add(0, layout.name);
      add_function("in", event);
      break;
  }
  // The beginning of a span. A return has its duration before its caller.
  if (!event.type->is_return && event.duration) lines_.add(2, duration_text(*event.duration));
  lines_.finish(event);
}

}  // namespace trace::script
