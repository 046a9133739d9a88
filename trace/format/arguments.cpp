#include "trace/format/arguments.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <utility>

#include "trace/format/traceevent.h"

namespace trace::format {
namespace {

using Word = std::uint64_t;
using Number = ArgumentCompiler::Number;
using Text = ArgumentCompiler::Text;

Number constant(Word value) {
  return {[value](std::string_view) { return value; }, value};
}

Text no_text() {
  return [](std::string_view, const Conversion&, Buffer&) {};
}

std::string_view view(const char* text) {
  return text == nullptr ? "" : text;
}

/// The bits that a cast keeps. The library knows few types, and never extends a sign.
Word cast_mask(std::string_view type) {
  if (type.starts_with("unsigned ")) type.remove_prefix(9);
  if (type == "u8" || type == "s8" || type == "char") return UINT8_MAX;
  if (type == "u16" || type == "s16" || type == "short") return UINT16_MAX;
  return type == "u32" || type == "s32" || type == "int" ? UINT32_MAX : UINT64_MAX;
}

using Operation = Word (*)(Word, Word);

/// A unary operator has only a right operand.
Operation operation_named(std::string_view name) {
  static const std::map<std::string_view, Operation> kOperations = {
      {"!", [](Word, Word b) -> Word { return b == 0; }},
      {"~", [](Word, Word b) { return ~b; }},
      {"||", [](Word a, Word b) -> Word { return a != 0 || b != 0; }},
      {"&&", [](Word a, Word b) -> Word { return a != 0 && b != 0; }},
      {"==", [](Word a, Word b) -> Word { return a == b; }},
      {"!=", [](Word a, Word b) -> Word { return a != b; }},
      {"<", [](Word a, Word b) -> Word { return a < b; }},
      {"<=", [](Word a, Word b) -> Word { return a <= b; }},
      {">", [](Word a, Word b) -> Word { return a > b; }},
      {">=", [](Word a, Word b) -> Word { return a >= b; }},
      {"|", [](Word a, Word b) { return a | b; }},
      {"&", [](Word a, Word b) { return a & b; }},
      {"^", [](Word a, Word b) { return a ^ b; }},
      {"<<", [](Word a, Word b) { return a << (b & 63); }},
      {">>", [](Word a, Word b) { return a >> (b & 63); }},
      {"+", [](Word a, Word b) { return a + b; }},
      {"-", [](Word a, Word b) { return a - b; }},
      {"*", [](Word a, Word b) { return a * b; }},
      {"/", [](Word a, Word b) { return b == 0 ? 0 : a / b; }},
      {"%", [](Word a, Word b) { return b == 0 ? 0 : a % b; }},
  };
  const auto found = kOperations.find(name);
  return found == kOperations.end() ? nullptr : found->second;
}

Number combine(Operation operation, Number left, Number right) {
  if (left.constant && right.constant) return constant(operation(*left.constant, *right.constant));
  if (right.constant) {
    return {[operation, a = std::move(left.compute),
             b = *right.constant](std::string_view payload) { return operation(a(payload), b); }};
  }
  return {[operation, a = std::move(left.compute), b = std::move(right.compute)](
              std::string_view payload) { return operation(a(payload), b(payload)); }};
}

Number masked(Number number, Word mask) {
  if (mask == UINT64_MAX) return number;
  return combine(operation_named("&"), std::move(number), constant(mask));
}

bool is_choice(const tep_print_arg& argument) {
  return view(argument.op.op) == "?" && argument.op.right != nullptr &&
         argument.op.right->type == TEP_PRINT_OP;
}

}  // namespace

std::vector<Label> labels_of(const tep_print_arg& argument) {
  std::vector<Label> labels;
  for (const tep_print_flag_sym* entry = argument.type == TEP_PRINT_FLAGS ? argument.flags.flags
                                                                          : argument.symbol.symbols;
       entry != nullptr; entry = entry->next) {
    const bool is_number = entry->value != nullptr && std::isdigit(entry->value[0] & 0xff) != 0;
    labels.push_back(
        {is_number ? static_cast<std::int64_t>(std::strtoull(entry->value, nullptr, 0)) : -1,
         std::string(view(entry->str))});
  }
  return labels;
}

void ArgumentCompiler::limit(const Number& number, Word least, Word most) {
  limits_.emplace_back([=, compute = number.compute](std::string_view payload) {
    const Word value = compute(payload);
    return least <= value && value <= most;
  });
}

void ArgumentCompiler::limit_to(const Field& source, const Number& count, Word width) {
  limits_.emplace_back([&source, width, compute = count.compute](std::string_view payload) {
    return compute(payload) <= source.bytes(payload).value_or("").size() / width;
  });
}

const Field* ArgumentCompiler::field(const char* name) {
  const Field* found = find_field(fields_, view(name));
  is_broken_ = is_broken_ || found == nullptr;
  return found;
}

const Field* ArgumentCompiler::plain_field(const tep_print_arg* argument) const {
  while (argument != nullptr && argument->type == TEP_PRINT_TYPE)
    argument = argument->typecast.item;
  if (argument == nullptr || argument->type != TEP_PRINT_FIELD) return nullptr;
  return find_field(fields_, view(argument->field.name));
}

const Field* ArgumentCompiler::dynamic_field(const tep_print_arg& argument) const {
  const tep_format_field* locator = argument.dynarray.field;
  return locator != nullptr ? find_field(fields_, view(locator->name)) : nullptr;
}

const Field* ArgumentCompiler::array(const tep_print_arg* argument) {
  while (argument != nullptr && argument->type == TEP_PRINT_TYPE)
    argument = argument->typecast.item;
  const bool is_dynamic = argument != nullptr && argument->type == TEP_PRINT_DYNAMIC_ARRAY &&
                          argument->dynarray.field != nullptr;
  if (is_dynamic) return field(argument->dynarray.field->name);
  const Field* found = plain_field(argument);
  is_broken_ = is_broken_ || found == nullptr;
  return found;
}

Number ArgumentCompiler::load(const Field* source) {
  if (source == nullptr) return constant(0);
  return {[offset = source->offset, size = source->size,
           order = source->order](std::string_view payload) {
    return load_unsigned(payload.data() + offset, size, order);
  }};
}

Number ArgumentCompiler::number(const tep_print_arg* argument) {
  if (argument == nullptr) return constant(0);
  switch (argument->type) {
    case TEP_PRINT_ATOM:
      return constant(std::strtoull(view(argument->atom.atom).data(), nullptr, 0));
    case TEP_PRINT_FIELD:
      return load(field(argument->field.name));
    case TEP_PRINT_TYPE:
      return masked(number(argument->typecast.item), cast_mask(view(argument->typecast.type)));
    case TEP_PRINT_OP:
      return operation(*argument);
    case TEP_PRINT_DYNAMIC_ARRAY_LEN: {
      const tep_format_field* locator = argument->dynarray.field;
      return combine(operation_named(">>"), load(field(locator != nullptr ? locator->name : "")),
                     constant(16));
    }
    case TEP_PRINT_FUNC:
      is_broken_ = true;
      return constant(0);
    default:
      return constant(0);
  }
}

Number ArgumentCompiler::operation(const tep_print_arg& argument) {
  const std::string_view name = view(argument.op.op);
  if (name == "[") return element(argument);
  Number left = number(argument.op.left);
  if (is_choice(argument)) {
    return {[test = std::move(left.compute), yes = number(argument.op.right->op.left).compute,
             no = number(argument.op.right->op.right).compute](std::string_view payload) {
      return test(payload) != 0 ? yes(payload) : no(payload);
    }};
  }
  Number right = number(argument.op.right);
  const Operation apply = operation_named(name);
  if (apply == nullptr) return constant(0);
  if (name == "/" || name == "%") limit(right, 1, UINT64_MAX);
  return combine(apply, std::move(left), std::move(right));
}

Number ArgumentCompiler::element(const tep_print_arg& argument) {
  const tep_print_arg* left = argument.op.left;
  const Field* source = array(left);
  Number index = number(argument.op.right);
  if (source == nullptr) return constant(0);
  limit_to(*source, combine(operation_named("+"), index, constant(1)), source->width);
  Number value{[source, index = std::move(index.compute)](std::string_view payload) {
    const std::string_view bytes = source->bytes(payload).value_or("");
    const Word at = index(payload);
    if (at >= bytes.size() / source->width) return Word{0};
    return load_unsigned(bytes.data() + at * source->width, source->width, source->order);
  }};
  const std::string_view cast = left->type == TEP_PRINT_TYPE ? view(left->typecast.type) : "";
  if (!cast.ends_with(" *")) return value;
  return masked(std::move(value), cast_mask(cast.substr(0, cast.size() - 2)));
}

Text ArgumentCompiler::text(const tep_print_arg* argument) {
  if (argument == nullptr) return no_text();
  switch (argument->type) {
    case TEP_PRINT_ATOM:
      return [atom = std::string(view(argument->atom.atom))](
                 std::string_view, const Conversion& as, Buffer& out) { as.add_text(out, atom); };
    case TEP_PRINT_FIELD:
      return characters(field(argument->field.name));
    case TEP_PRINT_STRING:
      return characters(field(argument->string.string));
    case TEP_PRINT_FLAGS:
      return flags(*argument);
    case TEP_PRINT_SYMBOL:
      return symbolic(*argument);
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
      return hex_dump(*argument);
    case TEP_PRINT_INT_ARRAY:
      return number_list(*argument);
    case TEP_PRINT_OP:
      if (!is_choice(*argument)) return no_text();
      return [test = number(argument->op.left).compute, yes = text(argument->op.right->op.left),
              no = text(argument->op.right->op.right)](std::string_view payload,
                                                       const Conversion& as, Buffer& out) {
        (test(payload) != 0 ? yes : no)(payload, as, out);
      };
    case TEP_PRINT_NULL:
    case TEP_PRINT_TYPE:
    case TEP_PRINT_DYNAMIC_ARRAY:
      return no_text();
    default:
      needs_library_ = true;
      return no_text();
  }
}

Text ArgumentCompiler::characters(const Field* source) {
  if (source == nullptr) return no_text();
  if (!source->is_list && source->kind != Value::Kind::text && source->size == kernel_.long_size) {
    return [address = load(source).compute, &strings = kernel_.strings](
               std::string_view payload, const Conversion&, Buffer& out) {
      const auto found = strings.find(address(payload));
      if (found == strings.end()) return out.add_hex(address(payload));
      out.add_escaped(found->second);
    };
  }
  return [source](std::string_view payload, const Conversion& as, Buffer& out) {
    const std::string_view bytes = source->bytes(payload).value_or("(fault)");
    as.add_text(out, {bytes.begin(), std::ranges::find(bytes, '\0')});
  };
}

Text ArgumentCompiler::flags(const tep_print_arg& argument) {
  return [value = number(argument.flags.field).compute, labels = labels_of(argument),
          separator = std::string(view(argument.flags.delim))](std::string_view payload,
                                                               const Conversion& as, Buffer& out) {
    Word rest = value(payload);
    bool first = true;
    for (const Label& label : labels) {
      const auto bits = static_cast<Word>(label.value);
      if (rest == 0 && label.value < 0) return as.add_text(out, label.text);
      if (label.value <= 0 || (rest & bits) != bits) continue;
      if (!std::exchange(first, false)) out.add_escaped(separator);
      as.add_text(out, label.text);
      rest &= ~bits;
    }
    if (rest == 0) return;
    if (!first) out.add_escaped(separator);
    out.add("0x");
    out.add_hex(rest);
  };
}

Text ArgumentCompiler::symbolic(const tep_print_arg& argument) {
  return [value = number(argument.symbol.field).compute, labels = labels_of(argument)](
             std::string_view payload, const Conversion& as, Buffer& out) {
    const Word bits = value(payload);
    const auto found = std::ranges::find(labels, static_cast<std::int64_t>(bits), &Label::value);
    if (found != labels.end()) return as.add_text(out, found->text);
    out.add("0x");
    out.add_hex(bits);
  };
}

Text ArgumentCompiler::hex_dump(const tep_print_arg& argument) {
  const Field* source = array(argument.hex.field);
  Number size = number(argument.hex.size);
  if (source == nullptr) return no_text();
  limit_to(*source, size, 1);
  return [source, size = std::move(size.compute), spaced = argument.type == TEP_PRINT_HEX](
             std::string_view payload, const Conversion&, Buffer& out) {
    const std::string_view bytes = source->bytes(payload).value_or("").substr(0, size(payload));
    for (const char& byte : bytes) {
      if (spaced && &byte != bytes.data()) out.add(' ');
      out.add_hex(byte >> 4 & 15);
      out.add_hex(byte & 15);
    }
  };
}

Text ArgumentCompiler::number_list(const tep_print_arg& argument) {
  const Field* source = array(argument.int_array.field);
  const Word width = number(argument.int_array.el_size).constant.value_or(0);
  Number count = number(argument.int_array.count);
  is_broken_ = is_broken_ || width > 8 || !std::has_single_bit(width);
  if (is_broken_) return no_text();
  limit_to(*source, count, width);
  return [source, width, count = std::move(count.compute)](std::string_view payload,
                                                           const Conversion&, Buffer& out) {
    const std::string_view bytes = source->bytes(payload).value_or("");
    const Word shown = std::min(count(payload), bytes.size() / width);
    for (Word index = 0; index < shown; ++index) {
      if (index > 0) out.add(' ');
      out.add_decimal(load_unsigned(bytes.data() + index * width, width, source->order));
    }
  };
}

}  // namespace trace::format
