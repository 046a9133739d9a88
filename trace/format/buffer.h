#pragma once
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace trace::format {

/// Text that is added to a Buffer often. Its storage is padded, so it is copied in whole chunks.
class Snippet {
 public:
  static constexpr std::size_t kChunk = 32;

  Snippet() : Snippet(std::string_view()) {}
  explicit Snippet(std::string_view text) : padded_(text), size_(text.size()) {
    padded_.append(kChunk, '\0');
  }

  [[nodiscard]] std::string_view view() const { return {padded_.data(), size_}; }

 private:
  std::string padded_;
  std::size_t size_;
};

/// Text that is being put together. It allocates only when it is longer than ever before.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// Valid until something is added.
  [[nodiscard]] std::string_view view() const { return {storage_.data(), size()}; }
  [[nodiscard]] std::size_t size() const { return end_ - storage_.data(); }
  void truncate(std::size_t size) { end_ = storage_.data() + size; }
  void clear() { truncate(0); }

  void add(char letter) {
    char* at = room(1);
    *at = letter;
    end_ = at + 1;
  }

  void add(std::string_view text) {
    char* at = room(text.size() + 1);
    text.copy(at, text.size());
    end_ = at + text.size();
  }

  void add(const Snippet& snippet) {
    const std::string_view text = snippet.view();
    char* at = room(text.size() + Snippet::kChunk);
    std::size_t done = 0;
    do {
      std::memcpy(at + done, text.data() + done, Snippet::kChunk);
      done += Snippet::kChunk;
    } while (done < text.size());
    end_ = at + text.size();
  }

  void add_decimal(std::uint64_t number) {
    char* at = room(kMaxDigits);
    end_ = std::to_chars(at, at + kMaxDigits, number).ptr;
  }

  void add_signed(std::int64_t number) {
    if (number < 0) add('-');
    add_decimal(number < 0 ? 0 - static_cast<std::uint64_t>(number) : number);
  }

  /// Exactly `count` digits, from 1 to 8, with leading zeros. `number` must fit.
  void add_digits(std::uint32_t number, unsigned count) {
    // Splits the number in halves, quarters and eighths, all lanes of one word at a time.
    const std::uint64_t halves = std::uint64_t{number / 10000} << 32 | number % 10000;
    const std::uint64_t hundreds = (halves * 10486 >> 20) & 0x7f0000007f;
    const std::uint64_t quarters = hundreds << 16 | (halves - hundreds * 100);
    const std::uint64_t tens = (quarters * 103 >> 10) & 0x000f000f000f000f;
    const std::uint64_t digits = tens << 8 | (quarters - tens * 10);
    char* at = room(8);
    store((digits | 0x3030303030303030) << (64 - 8 * count), at);
    end_ = at + count;
  }

  /// In lower case, without "0x".
  void add_hex(std::uint64_t number) {
    const int count = (67 - std::countl_zero(number | 1)) / 4;
    number <<= 64 - 4 * count;
    char* at = room(16);
    store(hex_digits(number >> 32), at);
    store(hex_digits(number & UINT32_MAX), at + 8);
    end_ = at + count;
  }

  /// Traced text, with control bytes, double quotes and invalid UTF-8 as C escapes.
  void add_escaped(std::string_view text) {
    if (!add_if_plain(text)) add_with_escapes(text);
  }

  /// Adds `text` only if it is all printable ASCII other than the double quote and the backslash.
  bool add_if_plain(std::string_view text) {
    char* at = room(text.size());
    for (const char letter : text) {
      if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\') return false;
      *at++ = letter;
    }
    end_ = at;
    return true;
  }

  /// Makes what was added since `start` at least `width` bytes long, by filling before it.
  void align_right(std::size_t start, std::size_t width, char fill = ' ');
  /// The same, by blanks after it.
  void align_left(std::size_t start, std::size_t width);

 private:
  static constexpr std::size_t kMaxDigits = 20;

  static std::uint64_t hex_digits(std::uint64_t half) {
    half = (half | half << 16) & 0x0000ffff0000ffff;
    half = (half | half << 8) & 0x00ff00ff00ff00ff;
    half = (half | half << 4) & 0x0f0f0f0f0f0f0f0f;
    const std::uint64_t letters = (half + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return half + 0x3030303030303030 + letters * ('a' - '0' - 10);
  }

  /// Highest byte first.
  static void store(std::uint64_t letters, char* at) {
    if constexpr (std::endian::native == std::endian::little) letters = __builtin_bswap64(letters);
    std::memcpy(at, &letters, sizeof letters);
  }

  char* room(std::size_t count) {
    if (static_cast<std::size_t>(limit_ - end_) < count) [[unlikely]]
      grow(count);
    return end_;
  }
  void grow(std::size_t count);
  void add_with_escapes(std::string_view text);

  std::vector<char> storage_;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace trace::format
