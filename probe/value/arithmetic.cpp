#include "probe/value/arithmetic.h"

#include <fmt/core.h>

#include <algorithm>

#include "probe/value/evaluate.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using TypeKind = dwarf::Type::Kind;

/// A signed remainder repeats its operands, so nested ones would grow without a bound.
constexpr std::size_t kMaxOperandWeight = 2048;

/// An operand after C's promotions: an int or a long, signed or not, or a pointer.
struct Promoted {
  Expr word;  // Extended to 64 bits.
  unsigned size = 8;
  bool is_signed = false;
  TypePtr pointee;  // Null unless it is a pointer.
  bool is_big_endian = false;

  [[nodiscard]] Object with(Expr result) const {
    if (pointee) return value_of(dwarf::pointer_to(pointee), std::move(result));
    const std::string name =
        fmt::format("{}{}", is_signed ? "" : "unsigned ", size == 8 ? "long" : "int");
    return value_of(dwarf::integer_type(name, size, is_signed), std::move(result));
  }
};

Object int_value(Expr word) {
  return Promoted{.size = 4, .is_signed = true}.with(std::move(word));
}

Promoted promote(Object object) {
  while (object.type && is_wrapper(object.type))
    object.type = underlying(object.type)->members()[0].type;
  Promoted promoted{.word = word_of(object)};
  if (promoted.word.contains(&Expr::is_text))
    fail(object.span, fmt::format("{} is text, not a number", object.name),
         "compare text in --where");
  if (promoted.word.weight() > kMaxOperandWeight)
    fail(object.span, "this takes too many steps to compute");
  if (!object.type) return promoted;
  const TypePtr type = underlying(object.type);
  if (type->kind == TypeKind::pointer || type->kind == TypeKind::array) {
    promoted.pointee = type->target();
    return promoted;
  }
  const std::uint64_t width = object.bit_size != 0 ? object.bit_size : 8 * type->size;
  promoted.size = width > 32 ? 8 : 4;
  promoted.is_signed = type->is_signed || width < 32;
  promoted.is_big_endian = is_big_endian(object.type) && object.bit_size == 0;
  return promoted;
}

/// Such a value is shown in host order, and C would compute with its stored bytes.
void require_host_order(const Object& object, const Promoted& promoted) {
  if (!promoted.is_big_endian) return;
  const std::uint64_t size = size_of(object.type);
  const std::string cast = fmt::format("(u{}){} for its stored bytes", 8 * size, object.name);
  fail(object.span, fmt::format("{} is big-endian", object.name),
       size == 8 ? "write " + cast
                 : fmt::format("write ntoh{}({}) for its value, or {}", size == 2 ? 's' : 'l',
                               object.name, cast));
}

/// Gives both the type that C's usual conversions choose.
void convert_both(Promoted& left, Promoted& right) {
  const unsigned size = std::max(left.size, right.size);
  const bool is_signed =
      (left.is_signed || left.size < size) && (right.is_signed || right.size < size);
  for (Promoted* side : {&left, &right}) {
    if (side->is_signed && !is_signed) side->word = extend(side->word, 8 * size, false);
    side->size = size;
    side->is_signed = is_signed;
  }
}

Expr is_zero(Expr word) {
  return binary(Operator::eq, std::move(word), constant(0));
}

/// Flipping the top bits turns an unsigned order into a signed one.
Expr is_less(const Promoted& left, const Promoted& right) {
  if (left.is_signed || left.size < 8) return binary(Operator::lt, left.word, right.word);
  const Expr top = constant(std::uint64_t{1} << 63);
  return binary(Operator::lt, binary(Operator::bit_xor, left.word, top),
                binary(Operator::bit_xor, right.word, top));
}

/// Nothing if `infix` is no comparison.
std::optional<Expr> comparison(std::string_view infix, const Promoted& first,
                               const Promoted& second) {
  if (infix == "==") return binary(Operator::eq, first.word, second.word);
  if (infix == "!=") return is_zero(binary(Operator::eq, first.word, second.word));
  if (infix == "<") return is_less(first, second);
  if (infix == ">") return is_less(second, first);
  if (infix == "<=") return is_zero(is_less(second, first));
  if (infix == ">=") return is_zero(is_less(first, second));
  return std::nullopt;
}

Expr integer_operation(char infix, const Promoted& left, const Promoted& right) {
  const auto apply_to_both = [&](Operator op) { return binary(op, left.word, right.word); };
  switch (infix) {
    case '+':
      return apply_to_both(Operator::add);
    case '-':
      return apply_to_both(Operator::sub);
    case '*':
      return apply_to_both(Operator::mul);
    case '/':
      return apply_to_both(left.is_signed ? Operator::sdiv : Operator::udiv);
    case '%':
      if (!left.is_signed) return apply_to_both(Operator::umod);
      return binary(Operator::sub, left.word,
                    binary(Operator::mul, apply_to_both(Operator::sdiv), right.word));
    case '&':
      return apply_to_both(Operator::bit_and);
    case '|':
      return apply_to_both(Operator::bit_or);
    default:
      return apply_to_both(Operator::bit_xor);
  }
}

/// A pointer to void steps by bytes, as in the kernel.
Object pointer_operation(const Word& infix, Promoted left, Promoted right, const Types& types) {
  if (infix.text == "+" && !left.pointee) std::swap(left, right);
  const bool is_allowed = infix.text == "+" ? !right.pointee : infix.text == "-" && left.pointee;
  if (!is_allowed) {
    fail(infix.span,
         fmt::format("'{}' does not take {}", infix.text,
                     left.pointee && right.pointee ? "two pointers" : "a pointer there"),
         "cast it to a number, as in (unsigned long)p");
  }
  const auto step_of = [&](const Promoted& pointer) {
    return std::max<std::uint64_t>(size_of(types.complete(pointer.pointee, infix.span)), 1);
  };
  const Expr step = constant(step_of(left));
  if (!right.pointee) {
    return left.with(binary(infix.text == "+" ? Operator::add : Operator::sub, left.word,
                            binary(Operator::mul, right.word, step)));
  }
  if (step_of(right) != step.number)
    fail(infix.span, "these point to types of different sizes", "cast both to char *");
  const Expr bytes = binary(Operator::sub, left.word, right.word);
  return Promoted{.is_signed = true}.with(step.number == 1 ? bytes
                                                           : binary(Operator::sdiv, bytes, step));
}

}  // namespace

Object literal_value(const Term& literal) {
  const std::string& text = literal.name.text;
  const auto number = static_cast<std::uint64_t>(literal.number);
  const bool is_unsigned = text.find_first_of("uU") != std::string::npos;
  // A decimal number becomes long before it becomes unsigned.
  const bool may_be_unsigned = is_unsigned || text.starts_with('0');
  const bool is_long = text.find_first_of("lL") != std::string::npos ||
                       number > (may_be_unsigned ? UINT32_MAX : INT32_MAX);
  const std::uint64_t most_signed = is_long ? INT64_MAX : INT32_MAX;
  return Promoted{.size = is_long ? 8U : 4U, .is_signed = !is_unsigned && number <= most_signed}
      .with(constant(number));
}

Object calculate(const Word& prefix, const Object& operand) {
  const Promoted number = promote(operand);
  if (prefix.text == "!") return int_value(is_zero(number.word));
  if (number.pointee) fail_type(operand, "an integer");
  require_host_order(operand, number);
  if (prefix.text == "-") return number.with(binary(Operator::sub, constant(0), number.word));
  if (prefix.text == "~")
    return number.with(binary(Operator::bit_xor, number.word, constant(UINT64_MAX)));
  return number.with(number.word);
}

Object calculate(const Word& infix, const Object& left, const Object& right, const Types& types) {
  const std::string& op = infix.text;
  Promoted first = promote(left);
  Promoted second = promote(right);
  if (op == "&&") return int_value(select(first.word, is_zero(is_zero(second.word)), constant(0)));
  if (op == "||") return int_value(select(first.word, constant(1), is_zero(is_zero(second.word))));

  const auto is_in_any_order = [](const Promoted& side) {
    return side.is_big_endian || side.word == constant(0);
  };
  if ((op != "==" && op != "!=") || !is_in_any_order(first) || !is_in_any_order(second)) {
    require_host_order(left, first);
    require_host_order(right, second);
  }
  const bool has_pointer = first.pointee || second.pointee;
  if (!has_pointer && (op == "<<" || op == ">>")) {
    const Operator rightward = first.is_signed ? Operator::sar : Operator::shr;
    return first.with(binary(op == "<<" ? Operator::shl : rightward, first.word, second.word));
  }
  convert_both(first, second);
  if (auto truth = comparison(op, first, second)) return int_value(std::move(*truth));
  if (has_pointer) return pointer_operation(infix, std::move(first), std::move(second), types);
  if ((op == "/" || op == "%") && second.word == constant(0))
    fail(right.span, "this divides by zero");
  return first.with(integer_operation(op[0], first, second));
}

Object choose_between(const Object& condition, const Object& if_true, const Object& if_false) {
  Promoted first = promote(if_true);
  Promoted second = promote(if_false);
  require_host_order(if_true, first);
  require_host_order(if_false, second);
  convert_both(first, second);
  return (first.pointee ? first : second)
      .with(select(promote(condition).word, first.word, second.word));
}

Object in_host_order(const Object& number, unsigned size) {
  const Promoted stored = promote(number);
  if (stored.pointee) fail_type(number, "an integer");
  return value_of(dwarf::integer_type(fmt::format("u{}", 8 * size), size, false),
                  binary(Operator::swap, stored.word, constant(size)));
}

}  // namespace probe
