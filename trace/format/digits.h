#pragma once
#include <bit>
#include <cstdint>
#include <cstring>

// Writes numbers as text, eight digits at a time. Each function returns the end of the text, and
// may overwrite up to kDigitRoom bytes from `at` on.
namespace trace::format {

constexpr std::size_t kDigitRoom = 24;

namespace detail {

/// The last `count` of the eight letters in `word`, of which the highest byte is the first.
inline char* put_letters(char* at, std::uint64_t word, unsigned count) {
  word <<= 64 - 8 * count;
  if constexpr (std::endian::native == std::endian::little) word = __builtin_bswap64(word);
  std::memcpy(at, &word, sizeof word);
  return at + count;
}

/// One digit in each byte. The number is split in halves, quarters and eighths, all lanes at once.
inline std::uint64_t decimal_digits(std::uint32_t number) {
  const std::uint64_t halves = std::uint64_t{number / 10000} << 32 | number % 10000;
  const std::uint64_t hundreds = (halves * 10486 >> 20) & 0x7f0000007f;
  const std::uint64_t quarters = hundreds << 16 | (halves - hundreds * 100);
  const std::uint64_t tens = (quarters * 103 >> 10) & 0x000f000f000f000f;
  return tens << 8 | (quarters - tens * 10);
}

inline std::uint64_t hex_letters(std::uint64_t half) {
  half = (half | half << 16) & 0x0000ffff0000ffff;
  half = (half | half << 8) & 0x00ff00ff00ff00ff;
  half = (half | half << 4) & 0x0f0f0f0f0f0f0f0f;
  const std::uint64_t letters = (half + 0x0606060606060606) >> 4 & 0x0101010101010101;
  return half + 0x3030303030303030 + letters * ('a' - '0' - 10);
}

}  // namespace detail

/// Exactly `count` digits, from 1 to 8, with leading zeros. `number` must fit.
inline char* put_digits(char* at, std::uint32_t number, unsigned count) {
  return detail::put_letters(at, detail::decimal_digits(number) | 0x3030303030303030, count);
}

inline char* put_decimal(char* at, std::uint64_t number) {
  constexpr std::uint64_t kEightDigits = 100'000'000;
  if (number < 10) {
    *at = static_cast<char>('0' + number);
    return at + 1;
  }
  if (number >= kEightDigits) {
    return put_digits(put_decimal(at, number / kEightDigits),
                      static_cast<std::uint32_t>(number % kEightDigits), 8);
  }
  const std::uint64_t digits = detail::decimal_digits(static_cast<std::uint32_t>(number));
  return detail::put_letters(at, digits | 0x3030303030303030, 8 - std::countl_zero(digits) / 8);
}

inline char* put_signed(char* at, std::int64_t number) {
  *at = '-';
  const auto bits = static_cast<std::uint64_t>(number);
  return number < 0 ? put_decimal(at + 1, 0 - bits) : put_decimal(at, bits);
}

/// In lower case, without "0x".
inline char* put_hex(char* at, std::uint64_t number) {
  unsigned count = (67 - std::countl_zero(number | 1)) / 4;
  if (count > 8) {
    at = detail::put_letters(at, detail::hex_letters(number >> 32), count - 8);
    count = 8;
  }
  return detail::put_letters(at, detail::hex_letters(number & UINT32_MAX), count);
}

}  // namespace trace::format
