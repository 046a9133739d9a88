#pragma once
#include <cstdint>

// The outcome of a comparison, and what a branch asks of it, for every architecture.
namespace arch {

/// The bits lie where x86 has them.
struct Flags {
  static constexpr std::uint16_t kBorrow = 1 << 0;
  static constexpr std::uint16_t kParity = 1 << 2;
  static constexpr std::uint16_t kZero = 1 << 6;
  static constexpr std::uint16_t kSign = 1 << 7;
  static constexpr std::uint16_t kOverflow = 1 << 11;

  std::uint16_t bits = 0;
};

/// In x86's order, in which each odd one is the opposite of the one before it.
enum class Condition : std::uint8_t {
  overflow,
  no_overflow,
  below,
  not_below,
  equal,
  not_equal,
  not_above,
  above,
  negative,
  not_negative,
  even_parity,
  odd_parity,
  less,
  not_less,
  not_greater,
  greater,
};

[[nodiscard]] bool holds(Condition condition, Flags flags);

/// The flags that `left - right` gives, and `left & right`, for values of `size` bytes.
[[nodiscard]] Flags flags_of_comparison(std::uint64_t left, std::uint64_t right, unsigned size);
[[nodiscard]] Flags flags_of_test(std::uint64_t left, std::uint64_t right, unsigned size);

}  // namespace arch
