#pragma once
#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace base {

/// The integer at `bytes`, which need not be aligned. In a large batch of sources gcc stops
/// inlining even such functions by itself.
template <std::integral Integer>
[[nodiscard, gnu::always_inline]] inline Integer load(const char* bytes,
                                                      std::endian order = std::endian::native) {
  Integer value = 0;
  std::memcpy(&value, bytes, sizeof value);
  if (order == std::endian::native) [[likely]]
    return value;
  constexpr std::size_t kSpareBits = 64 - 8 * sizeof value;
  return static_cast<Integer>(__builtin_bswap64(static_cast<std::uint64_t>(value)) >> kSpareBits);
}

/// Reads fields from untrusted bytes. Reading past the end throws an Error with the name and the
/// offset. The bytes and the name must outlive the reader and the views that it returns.
class ByteReader {
 public:
  /// `origin` is where `bytes` start within the file called `name`.
  ByteReader(std::string_view bytes, std::string_view name, std::endian order = std::endian::native,
             std::uint64_t origin = 0)
      : rest_(bytes), name_(name), end_offset_(origin + bytes.size()), order_(order) {}

  template <std::integral Integer>
  [[gnu::always_inline]] Integer read() {
    return load<Integer>(bytes(sizeof(Integer)).data(), order_);
  }

  [[gnu::always_inline]] std::string_view bytes(std::uint64_t count) {
    if (count > rest_.size()) fail_short(count);
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// The text before the next NUL, which is consumed too.
  std::string_view c_string();

  /// A reader for the next `count` bytes, which this one skips.
  ByteReader take(std::uint64_t count) {
    const std::uint64_t origin = offset();
    return {bytes(count), name_, order_, origin};
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::uint64_t offset() const { return end_offset_ - rest_.size(); }
  [[nodiscard]] std::endian order() const { return order_; }
  [[nodiscard]] std::string_view name() const { return name_; }

  /// Throws "NAME is damaged at offset N: PROBLEM".
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  [[noreturn]] void fail_short(std::uint64_t count) const;

  std::string_view rest_;
  std::string_view name_;
  std::uint64_t end_offset_;
  std::endian order_;
};

}  // namespace base
