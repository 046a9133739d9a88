#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/model/image.h"

namespace dwarf {
struct SourceFile;
class SourceSearch;
}  // namespace dwarf

namespace trace::model {

/// A place in the source.
struct SourceLine {
  const dwarf::SourceFile* file = nullptr;  // Never null.
  unsigned line = 0;
  const Symbol* inlined = nullptr;  // The function that it is in, if that was inlined.

  [[nodiscard]] const std::string& path() const;
  /// "read_write.c"
  [[nodiscard]] std::string_view file_name() const;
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
  /// A search for the text of a file that one of the lines at that link address has named.
  [[nodiscard]] dwarf::SourceSearch search_for(const dwarf::SourceFile& file, const Image& image,
                                               std::uint64_t address);

 private:
  struct Known;

  std::unordered_map<const Image*, std::shared_ptr<Known>> images_;
  std::vector<SourceLine> none_;
};

}  // namespace trace::model
