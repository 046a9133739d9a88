#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/format/buffer.h"

// The printf language of a "print fmt".
namespace trace::format {

/// One "%08lx", with the text before it.
struct Conversion {
  static constexpr int kMaxWidth = 1024;

  std::string before;
  char letter = 0;     // 0 for the text after the last conversion.
  char extension = 0;  // The 'S' of "%pS".
  bool left = false;
  bool zeros = false;
  bool alternate = false;
  unsigned bits = 32;
  int width = 0;
  int precision = -1;
  enum class Star : std::uint8_t { none, width, precision } star = Star::none;

  [[nodiscard]] bool is_signed() const { return letter == 'd' || letter == 'i'; }
  /// This conversion with its '*' replaced by an argument's value.
  [[nodiscard]] Conversion with_star(std::uint64_t argument) const;

  void add_number(Buffer& out, std::uint64_t number) const;
  /// Escapes `text`.
  void add_text(Buffer& out, std::string_view text) const;
};

/// `format` is as libtraceevent keeps it: without the outer quotes, with its backslashes.
[[nodiscard]] std::vector<Conversion> read_conversions(std::string_view format);

}  // namespace trace::format
