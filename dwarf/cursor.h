#pragma once
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/byte_reader.h"

namespace dwarf {

/// Reads the little-endian encodings of a DWARF section. Past the end it gives zeros, which end
/// every list in DWARF, and `is_spent` tells afterwards. That keeps the scanner's loop short.
class Cursor {
 public:
  Cursor(std::string_view bytes, std::uint64_t offset) : bytes_(bytes), offset_(offset) {}

  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  [[nodiscard]] bool is_spent() const { return offset_ > bytes_.size(); }
  [[nodiscard]] std::string_view rest() const { return is_spent() ? "" : bytes_.substr(offset_); }
  void seek(std::uint64_t offset) { offset_ = offset; }
  void skip(std::uint64_t count) { offset_ += count < bytes_.size() ? count : bytes_.size(); }

  template <typename Integer>
  Integer fixed() {
    const std::uint64_t at = offset_;
    offset_ += sizeof(Integer);
    return offset_ <= bytes_.size() && at < offset_
               ? base::load<Integer>(bytes_.data() + at, std::endian::little)
               : 0;
  }

  std::uint64_t uleb() {
    std::uint8_t byte = fixed<std::uint8_t>();
    if (byte < 0x80) return byte;
    std::uint64_t value = byte & 0x7fU;
    for (unsigned shift = 7; byte >= 0x80; shift += 7) {
      byte = fixed<std::uint8_t>();
      if (shift < 64) value |= std::uint64_t{byte & 0x7fU} << shift;
    }
    return value;
  }

  std::string_view c_string() {
    const std::uint64_t start = offset_;
    while (fixed<char>() != 0) {
    }
    return is_spent() ? std::string_view() : bytes_.substr(start, offset_ - start - 1);
  }

  struct InitialLength {
    std::uint64_t length = 0;  // Of what follows it.
    bool is_wide = false;      // The unit is in 64-bit DWARF.
  };

  /// What each unit and each line table starts with.
  InitialLength initial_length() {
    const auto narrow = fixed<std::uint32_t>();
    if (narrow != UINT32_MAX) return {narrow, false};
    return {fixed<std::uint64_t>(), true};
  }

  std::uint64_t section_offset(bool is_wide) {
    return is_wide ? fixed<std::uint64_t>() : fixed<std::uint32_t>();
  }

 private:
  std::string_view bytes_;
  std::uint64_t offset_;
};

}  // namespace dwarf
