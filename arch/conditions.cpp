#include "arch/conditions.h"

#include <array>
#include <bit>

namespace arch {
namespace {

/// With a value at the top of a word, the word's sign and carry are the value's.
std::uint64_t at_top(std::uint64_t value, unsigned size) {
  return value << (64 - 8 * size);
}

bool has_sign(std::uint64_t word) {
  return static_cast<std::int64_t>(word) < 0;
}

Flags flags_of_result(std::uint64_t result, unsigned size) {
  Flags flags;
  if (at_top(result, size) == 0) flags.bits |= Flags::kZero;
  if (has_sign(at_top(result, size))) flags.bits |= Flags::kSign;
  if (std::popcount(static_cast<std::uint8_t>(result)) % 2 == 0) flags.bits |= Flags::kParity;
  return flags;
}

}  // namespace

bool holds(Condition condition, Flags flags) {
  const auto has = [&](unsigned any) { return (flags.bits & any) != 0; };
  const bool less = has(Flags::kSign) != has(Flags::kOverflow);
  const std::array even_ones = {has(Flags::kOverflow),
                                has(Flags::kBorrow),
                                has(Flags::kZero),
                                has(Flags::kBorrow | Flags::kZero),
                                has(Flags::kSign),
                                has(Flags::kParity),
                                less,
                                less || has(Flags::kZero)};
  const auto number = static_cast<unsigned>(condition);
  return even_ones.at(number / 2) != (number % 2 == 1);
}

Flags flags_of_comparison(std::uint64_t left, std::uint64_t right, unsigned size) {
  Flags flags = flags_of_result(left - right, size);
  left = at_top(left, size);
  right = at_top(right, size);
  if (left < right) flags.bits |= Flags::kBorrow;
  if (has_sign(left) != has_sign(right) && has_sign(left - right) != has_sign(left))
    flags.bits |= Flags::kOverflow;
  return flags;
}

Flags flags_of_test(std::uint64_t left, std::uint64_t right, unsigned size) {
  return flags_of_result(left & right, size);
}

}  // namespace arch
