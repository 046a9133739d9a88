#pragma once
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

struct screen;

namespace trace::tui {

/// A character, or one of these.
enum Key : int {
  kNoKey = -1,
  kEnter = '\n',
  kEscape = 27,
  kUp = 0x110000,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kBackspace,
  kResize,
  kHangUp,
};

/// The terminal, which is given back as it was when this ends.
class Screen {
 public:
  enum class Style : std::uint8_t { plain, bar, selected, hot };

  /// Throws if TERM names no terminal that can do it.
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] int height() const;
  /// Fills a row with printable `text`, from its character `skip` on and as far as it fits.
  void put(int row, std::string_view text, Style style = Style::plain, std::size_t skip = 0);
  /// Shows what was put, and waits for a key; kNoKey if the time is up first.
  int key(std::optional<std::chrono::milliseconds> timeout);

 private:
  screen* screen_;
  bool has_colour_ = false;
};

}  // namespace trace::tui
