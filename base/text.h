#pragma once
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace base {

// The views that these functions return point into their argument.

[[nodiscard]] std::string_view trim(std::string_view text);

[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// The pieces between separators, empty ones included.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);

/// The lines of a text file, without a byte-order mark and without their LF or CRLF.
[[nodiscard]] std::vector<std::string_view> lines(std::string_view text);

/// The runs of characters between white space.
[[nodiscard]] std::vector<std::string_view> words(std::string_view text);

/// The number that all of `text` spells in `radix`, if it fits.
template <typename Integer>
[[nodiscard]] std::optional<Integer> parse_integer(std::string_view text, int radix = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, radix);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

[[nodiscard]] bool is_glob(std::string_view text);

/// Matches `*`, `?` and `[...]` as the shell does, except that '/' is not special.
[[nodiscard]] bool glob_match(const std::string& pattern, std::string_view text);

/// The length of the well-formed UTF-8 character at the start of `text`, or 0 if there is none.
[[nodiscard]] std::size_t utf8_length(std::string_view text);

/// `text` with control characters and invalid UTF-8 written as C escapes.
[[nodiscard]] std::string printable(std::string_view text);

/// "1 probe", "2 probes".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);

/// Whether `text` is a name as C has them, which is also what the kernel takes for an event or a
/// field.
[[nodiscard]] bool is_identifier(std::string_view text);

}  // namespace base
