#include "trace/format/conversion.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "base/text.h"

namespace trace::format {
namespace {

bool take(std::string_view& text, char letter) {
  const bool found = text.starts_with(letter);
  if (found) text.remove_prefix(1);
  return found;
}

char take_any(std::string_view& text, std::string_view letters) {
  const char letter = text.empty() ? '\0' : text.front();
  return letters.find(letter) != std::string_view::npos && take(text, letter) ? letter : '\0';
}

int take_number(std::string_view& text) {
  int number = 0;
  while (const char digit = take_any(text, "0123456789")) {
    number = std::min(number * 10 + (digit - '0'), Conversion::kMaxWidth);
  }
  return number;
}

/// Up to the next conversion. Only the format's own line breaks and tabs stay what they are.
std::string take_literal(std::string_view& text) {
  std::string literal;
  std::string pending;
  while (!text.empty() && (text.front() != '%' || text.starts_with("%%"))) {
    const bool escaped = take(text, '\\');
    if (!escaped) take(text, '%');
    if (const char control = escaped ? take_any(text, "nt") : '\0') {
      literal += base::printable(pending) + (control == 'n' ? '\n' : '\t');
      pending.clear();
    } else if (!text.empty()) {
      pending += text.front();
      text.remove_prefix(1);
    }
  }
  return literal + base::printable(pending);
}

void take_conversion(std::string_view& text, Conversion& conversion) {
  while (const char flag = take_any(text, "-0#")) {
    if (flag == '-') conversion.left = true;
    if (flag == '0') conversion.zeros = true;
    if (flag == '#') conversion.alternate = true;
  }
  if (take(text, '*')) conversion.star = Conversion::Star::width;
  conversion.width = take_number(text);
  if (take(text, '.')) {
    if (take(text, '*')) conversion.star = Conversion::Star::precision;
    conversion.precision = take_number(text);
  }
  while (const char length = take_any(text, "hlLzZ")) {
    conversion.bits = length == 'h' ? std::max(8U, conversion.bits / 2) : 64;
  }
  conversion.letter = text.empty() ? '?' : text.front();
  take(text, conversion.letter);
  if (conversion.letter == 'p') conversion.extension = take_any(text, "FfSsMmIiUh");
}

}  // namespace

std::vector<Conversion> read_conversions(std::string_view format) {
  std::vector<Conversion> conversions;
  while (!format.empty()) {
    Conversion& conversion = conversions.emplace_back(Conversion{.before = take_literal(format)});
    if (take(format, '%')) take_conversion(format, conversion);
  }
  return conversions;
}

Conversion Conversion::with_star(std::uint64_t argument) const {
  Conversion result{{}, letter, extension, left, zeros, alternate, bits, width, precision};
  const auto number = static_cast<std::int32_t>(argument);
  if (star == Star::width) result.width = std::clamp(number, 0, kMaxWidth);
  if (star == Star::precision)
    result.precision = letter == 's' ? number : std::min(number, kMaxWidth);
  return result;
}

void Conversion::add_number(Buffer& out, std::uint64_t number) const {
  const std::size_t start = out.size();
  number <<= 64 - bits;  // Drops what the conversion's length leaves out, and shows its sign.
  if (is_signed() && static_cast<std::int64_t>(number) < 0) {
    out.add('-');
    number = 0 - static_cast<std::uint64_t>(static_cast<std::int64_t>(number) >> (64 - bits));
  } else {
    number >>= 64 - bits;
  }
  if (alternate && number != 0) {
    if (letter == 'x') out.add("0x");
    if (letter == 'X') out.add("0X");
    if (letter == 'o') out.add('0');
  }
  const std::size_t digits_start = out.size();
  if (letter == 'x') {
    out.add_hex(number);
  } else if (letter == 'X' || letter == 'o') {
    constexpr std::size_t kMostOctalDigits = 22;
    std::array<char, kMostOctalDigits> digits;
    const char* end =
        std::to_chars(digits.begin(), digits.end(), number, letter == 'o' ? 8 : 16).ptr;
    for (const char digit : std::string_view(digits.begin(), end)) {
      out.add(static_cast<char>(std::toupper(digit)));
    }
  } else {
    out.add_decimal(number);
  }
  if (precision > 0) out.align_right(digits_start, precision, '0');
  if (out.size() - start >= static_cast<std::size_t>(width)) return;
  if (left) {
    out.align_left(start, width);
  } else if (zeros && precision < 0) {
    out.align_right(digits_start, width - (digits_start - start), '0');
  } else {
    out.align_right(start, width);
  }
}

void Conversion::add_text(Buffer& out, std::string_view text) const {
  const std::size_t start = out.size();
  out.add_escaped(precision >= 0 ? text.substr(0, precision) : text);
  if (width == 0) return;
  if (left) {
    out.align_left(start, width);
  } else {
    out.align_right(start, width);
  }
}

}  // namespace trace::format
