#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/format/digits.h"

namespace trace::format {

constexpr std::size_t kChunk = 32;

/// Copies whole chunks, which is quicker for short text. So a chunk more than `text` may be read,
/// and written. Returns the end of the copy.
[[gnu::always_inline]] inline char* put_padded(char* at, std::string_view text) {
  std::memcpy(at, text.data(), kChunk);
  for (std::size_t done = kChunk; done < text.size(); done += kChunk)
    std::memcpy(at + done, text.data() + done, kChunk);
  return at + text.size();
}

/// Text that is added to a Buffer often. Its storage is padded, so it is copied in whole chunks.
class Snippet {
 public:
  Snippet() : Snippet(std::string_view()) {}
  explicit Snippet(std::string_view text) : padded_(text), size_(text.size()) {
    padded_.append(kChunk, '\0');
  }

  [[nodiscard]] std::string_view view() const { return {padded_.data(), size_}; }
  /// How many bytes put() may overwrite.
  [[nodiscard]] std::size_t room() const { return size_ + kChunk; }

  /// Returns the end of the copy.
  [[gnu::always_inline]] char* put(char* at) const { return put_padded(at, view()); }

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
  void swap(Buffer& other) noexcept {
    storage_.swap(other.storage_);
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
  }

  [[gnu::always_inline]] void add(char letter) {
    char* at = room(1);
    *at = letter;
    end_ = at + 1;
  }

  [[gnu::always_inline]] void add(std::string_view text) {
    commit(std::copy(text.begin(), text.end(), room(text.size() + 1)));
  }

  [[gnu::always_inline]] void add(const Snippet& snippet) {
    commit(snippet.put(room(snippet.room())));
  }
  void add_decimal(std::uint64_t number) { commit(put_decimal(room(kDigitRoom), number)); }
  void add_signed(std::int64_t number) { commit(put_signed(room(kDigitRoom + 1), number)); }
  void add_hex(std::uint64_t number) { commit(put_hex(room(kDigitRoom), number)); }

  /// Traced text, with control bytes, double quotes and invalid UTF-8 as C escapes.
  void add_escaped(std::string_view text) {
    if (!add_if_plain(text)) add_with_escapes(text);
  }

  /// Adds `text` only if it is all printable ASCII other than the double quote and the backslash.
  bool add_if_plain(std::string_view text) {
    char* end = put_plain(room(text.size() + 1), text);
    if (end != nullptr) commit(end);
    return end != nullptr;
  }
  /// The same into memory: returns the end of the copy, or null.
  static char* put_plain(char* at, std::string_view text) {
    for (const char letter : text) {
      if (!kIsPlain[static_cast<unsigned char>(letter)]) return nullptr;
      *at++ = letter;
    }
    return at;
  }

  /// For those who write several pieces themselves: the end of the text, with `count` bytes free.
  [[gnu::always_inline]] char* room(std::size_t count) {
    if (static_cast<std::size_t>(limit_ - end_) < count) [[unlikely]]
      grow(count);
    return end_;
  }
  void commit(char* end) { end_ = end; }

  /// Makes what was added since `start` at least `width` bytes long, by filling before it.
  void align_right(std::size_t start, std::size_t width, char fill = ' ');
  /// The same, by blanks after it.
  void align_left(std::size_t start, std::size_t width);

 private:
  static constexpr auto kIsPlain = [] {
    std::array<bool, 256> is_plain{};
    for (unsigned char letter = ' '; letter <= '~'; ++letter)
      is_plain[letter] = letter != '"' && letter != '\\';
    return is_plain;
  }();

  void grow(std::size_t count);
  void add_with_escapes(std::string_view text);

  std::vector<char> storage_;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace trace::format
