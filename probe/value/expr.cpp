#include "probe/value/expr.h"

#include <algorithm>
#include <tuple>

#include "arch/architecture.h"

namespace probe {
namespace {

std::uint64_t mask(unsigned width) {
  return width >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << width) - 1;
}

bool is_with_constant(const Expr& word, Operator op) {
  return word.kind == Expr::Kind::binary && word.op == op && word.operands[1].is_constant();
}

/// Above how many bits the word is known to be zero.
unsigned known_width(const Expr& word) {
  return word.kind == Expr::Kind::load   ? 8 * word.size
         : word.kind == Expr::Kind::bits ? word.size
                                         : 64;
}

}  // namespace

bool Expr::is_stack_pointer(unsigned machine) const {
  return kind == Kind::stack || (kind == Kind::reg && number == arch::of(machine).stack_pointer);
}

bool Expr::contains(const std::function<bool(const Expr&)>& test) const {
  return test(*this) ||
         std::ranges::any_of(operands, [&](const Expr& operand) { return operand.contains(test); });
}

bool Expr::needs_entry() const {
  return kind == Expr::Kind::at_entry || std::ranges::any_of(operands, &Expr::needs_entry);
}

std::size_t Expr::weight() const {
  std::size_t total = 1;
  for (const Expr& operand : operands) total += operand.weight();
  return total;
}

// clang 14 crashes on a defaulted comparison that recurses.
bool Expr::operator==(const Expr& other) const {
  const auto parts = [](const Expr& each) {
    return std::tie(each.kind, each.number, each.text, each.size, each.is_user, each.op,
                    each.operands);
  };
  return parts(*this) == parts(other);
}

Expr constant(std::uint64_t number) {
  return {.number = number};
}

Expr leaf(Expr::Kind kind, std::uint64_t number) {
  return {.kind = kind, .number = number};
}

Expr reg(std::uint64_t number) {
  return leaf(Expr::Kind::reg, number);
}

Expr address(std::string symbol, std::uint64_t offset) {
  return {.kind = Expr::Kind::address, .number = offset, .text = std::move(symbol)};
}

Expr load(Expr from, unsigned size, bool is_user) {
  return {
      .kind = Expr::Kind::load, .size = size, .is_user = is_user, .operands = {std::move(from)}};
}

Expr bits(Expr word, unsigned first, unsigned count) {
  if (word.is_constant()) return constant(word.number >> first & mask(count));
  if (first == 0 && count >= known_width(word)) return word;
  if (word.kind == Expr::Kind::bits && first + count <= word.size) {
    return bits(word.operands[0], first + static_cast<unsigned>(word.number), count);
  }
  return {.kind = Expr::Kind::bits, .number = first, .size = count, .operands = {std::move(word)}};
}

Expr plus(Expr word, std::uint64_t offset) {
  if (word.is_constant() || word.kind == Expr::Kind::address) {
    word.number += offset;
    return word;
  }
  if (is_with_constant(word, Operator::add))
    return plus(word.operands[0], word.operands[1].number + offset);
  if (offset == 0) return word;
  return {.kind = Expr::Kind::binary,
          .op = Operator::add,
          .operands = {std::move(word), constant(offset)}};
}

Expr binary(Operator op, Expr left, Expr right) {
  const bool commutes = op == Operator::add || op == Operator::mul || op == Operator::bit_and;
  if (commutes && left.is_constant()) std::swap(left, right);
  if (right.is_constant()) {
    const std::uint64_t number = right.number;
    if (left.is_constant()) {
      if (const auto result = apply(op, left.number, number)) return constant(*result);
    }
    if (op == Operator::add || op == Operator::sub)
      return plus(left, op == Operator::add ? number : -number);
    if (op == Operator::mul && number == 1) return left;
    if ((op == Operator::shl || op == Operator::shr || op == Operator::sar) && number == 0)
      return left;
  }
  return {.kind = Expr::Kind::binary, .op = op, .operands = {std::move(left), std::move(right)}};
}

Expr select(Expr condition, Expr if_true, Expr if_false) {
  if (condition.is_constant()) return condition.number != 0 ? if_true : if_false;
  return {.kind = Expr::Kind::select,
          .operands = {std::move(condition), std::move(if_true), std::move(if_false)}};
}

Expr extend(Expr word, unsigned width, bool is_signed) {
  if (width >= 64) return word;
  if (!is_signed) return bits(std::move(word), 0, width);
  const Expr shift = constant(64 - width);
  return binary(Operator::sar, binary(Operator::shl, low_bits(std::move(word), width), shift),
                shift);
}

Expr low_bits(Expr word, unsigned width) {
  if (word.kind == Expr::Kind::bits && word.number == 0 && word.size >= width) {
    return low_bits(word.operands[0], width);
  }
  if (is_with_constant(word, Operator::bit_and) &&
      (word.operands[1].number & mask(width)) == mask(width)) {
    return low_bits(word.operands[0], width);
  }
  if (is_with_constant(word, Operator::sar) && is_with_constant(word.operands[0], Operator::shl)) {
    const std::uint64_t shift = word.operands[1].number;
    const Expr& inner = word.operands[0];
    if (inner.operands[1].number == shift && shift <= 64 - width)
      return low_bits(inner.operands[0], width);
  }
  return word;
}

std::pair<Expr, std::int64_t> split_offset(const Expr& word) {
  if (!is_with_constant(word, Operator::add)) return {word, 0};
  return {word.operands[0], static_cast<std::int64_t>(word.operands[1].number)};
}

}  // namespace probe
