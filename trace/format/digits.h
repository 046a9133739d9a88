#pragma once
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

// Writes numbers as text, several digits at a time. Each function returns the end of the text, and
// may overwrite up to kDigitRoom bytes from `at` on.
namespace trace::format {

constexpr std::size_t kDigitRoom = 24;

/// "000 001 002 ", and so on. Four bytes are copied at a time, so two spare ones end it.
inline constexpr auto kThreeDigits = [] {
  std::array<char, 4 * 1000 + 2> digits{};
  for (std::size_t number = 0; number < 1000; ++number) {
    digits[4 * number] = static_cast<char>('0' + number / 100);
    digits[4 * number + 1] = static_cast<char>('0' + number / 10 % 10);
    digits[4 * number + 2] = static_cast<char>('0' + number % 10);
  }
  return digits;
}();

/// The last `count` of the three digits of a number below 1000.
inline char* put_digits(char* at, std::uint64_t number, unsigned count = 3) {
  std::memcpy(at, kThreeDigits.data() + 4 * number + 3 - count, 4);
  return at + count;
}

[[gnu::always_inline]] inline char* put_below_thousand(char* at, std::uint64_t number) {
  return put_digits(at, number, 1 + unsigned{number >= 10} + unsigned{number >= 100});
}

inline char* put_long_decimal(char* at, std::uint64_t number);

[[gnu::always_inline]] inline char* put_decimal(char* at, std::uint64_t number) {
  if (number < 1000) return put_below_thousand(at, number);
  if (number >= 1'000'000'000) return put_long_decimal(at, number);
  const auto all = static_cast<std::uint32_t>(number);
  const std::uint32_t thousands = all / 1000;
  at = thousands < 1000 ? put_below_thousand(at, thousands)
                        : put_digits(put_below_thousand(at, thousands / 1000), thousands % 1000);
  return put_digits(at, all % 1000);
}

inline char* put_long_decimal(char* at, std::uint64_t number) {
  at = put_decimal(at, number / 1'000'000);
  return put_digits(put_digits(at, number / 1000 % 1000), number % 1000);
}

inline char* put_signed(char* at, std::int64_t number) {
  *at = '-';
  const auto bits = static_cast<std::uint64_t>(number);
  return number < 0 ? put_decimal(at + 1, 0 - bits) : put_decimal(at, bits);
}

/// In lower case, without "0x". The compiler turns this into SSE2, NEON or plain instructions.
///
/// The first digit is moved to the top, and the bytes are put in the order of the text. Then the
/// high and the low half of each byte are interleaved, which gives each of 16 digits a byte of its
/// own, and all of them are turned into letters at once.
inline char* put_hex(char* at, std::uint64_t number) {
  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  using Bytes [[gnu::vector_size(16)]] = signed char;
  const unsigned count = (64 - std::countl_zero(number | 1) + 3) / 4;  // 0 has one digit too.
  number <<= 64 - 4 * count;
  if constexpr (std::endian::native == std::endian::little) number = __builtin_bswap64(number);
  const Words word{number, 0};
  const Bytes digits =
      __builtin_shufflevector(reinterpret_cast<Bytes>(word >> 4), reinterpret_cast<Bytes>(word), 0,
                              16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) &
      15;
  const Bytes letters = digits + '0' + ((digits > 9) & ('a' - '0' - 10));
  std::memcpy(at, &letters, sizeof letters);
  return at + count;
}

}  // namespace trace::format
