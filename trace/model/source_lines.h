#pragma once
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/model/image.h"

namespace trace::model {

/// A place in the source. Its views live as long as the image.
struct SourceLine {
  std::string_view file;    // Empty if it is unknown.
  std::string_view folder;  // Where it was compiled; `file` may be relative to this.
  unsigned line = 0;
  const Symbol* inlined = nullptr;  // The function that it is in, if that was inlined.

  /// "read_write.c:470"
  [[nodiscard]] std::string text() const;
};

/// Finds what the DWARF of images says about addresses, and remembers it.
class SourceLines {
 public:
  /// The line of an address within `image`, then the line of each inlined call around it, going
  /// outward. Empty if there is no debuginfo. Lives as long as this.
  const std::vector<SourceLine>& at(const Image& image, std::uint64_t address);
  const std::vector<SourceLine>& at_link_address(const Image& image, std::uint64_t address);

 private:
  struct Unit {
    std::uint64_t start = 0;
    std::uint64_t die_offset = 0;
  };
  struct Known {
    std::map<std::uint64_t, Unit> units;  // By the end of each range.
    std::unordered_map<std::uint64_t, std::vector<SourceLine>> lines;
    std::unordered_map<std::string_view, Symbol> inlined;
  };

  Known& know(const Image& image);

  std::unordered_map<const Image*, Known> images_;
  std::vector<SourceLine> none_;
};

}  // namespace trace::model
