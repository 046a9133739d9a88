#pragma once
#include <optional>
#include <string>
#include <vector>

#include "dwarf/die.h"
#include "dwarf/lines.h"

namespace dwarf {

/// The lines of a source file; element 0 is line 1.
struct SourceText {
  std::string path;  // Where it was found.
  std::vector<std::string> lines;
};

/// Looks for the text that a file had when it was compiled. A candidate of another version would
/// put every line in the wrong place, so it is passed over.
class SourceSearch {
 public:
  /// `unit` uses `file`, and `lines` are of the same debuginfo. All must outlive this.
  SourceSearch(const SourceFile& file, const Die& unit, Lines& lines)
      : file_(file), unit_(unit), lines_(lines) {}

  [[nodiscard]] std::optional<SourceText> at(const std::string& path);
  /// `folder` may stand for any leading part of the file's path.
  [[nodiscard]] std::optional<SourceText> under(const std::string& folder);
  /// Where it was built, beside the `image` that was made of it, and where distributions put
  /// source. `kernel_release` is empty for a program.
  [[nodiscard]] std::optional<SourceText> in_usual_places(const std::string& image,
                                                          const std::string& kernel_release);

  /// The first candidate that was passed over; empty if there was none.
  [[nodiscard]] const std::string& other_version() const { return other_version_; }

 private:
  [[nodiscard]] std::optional<SourceText> first_of(const std::vector<std::string>& paths);
  [[nodiscard]] bool is_same_version(const SourceText& source, const std::string& text) const;

  const SourceFile& file_;
  Die unit_;
  Lines& lines_;
  std::string other_version_;
};

}  // namespace dwarf
