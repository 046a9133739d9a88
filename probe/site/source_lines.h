#pragma once
#include <map>
#include <set>
#include <vector>

#include "probe/site/functions.h"
#include "probe/site/line_sites.h"
#include "probe/target/source.h"

namespace probe {

/// A function's or a file's lines, in all the code that was made from them.
class SourceLines {
 public:
  /// One for each function of this name in the source: static ones and overloads.
  [[nodiscard]] static std::vector<SourceLines> of_function(const NamedFunction& function,
                                                            const Point& point,
                                                            const SiteSearch& search);
  /// Throws unless `name` names one file that has code.
  [[nodiscard]] static SourceLines of_file(const Word& name, const SiteSearch& search);

  [[nodiscard]] const dwarf::SourceFile& file() const { return *file_; }
  /// The function's first, or 0 for a file.
  [[nodiscard]] unsigned first_line() const { return first_line_; }
  /// Those that have code.
  [[nodiscard]] std::set<unsigned> lines();
  [[nodiscard]] std::vector<Site> sites(unsigned line, unsigned column = 0);
  [[nodiscard]] SourceText text(const base::Span& span) const;

 private:
  explicit SourceLines(const SiteSearch& search) : search_(&search) {}
  LineSites& within(const dwarf::Die& function);

  const SiteSearch* search_;
  const dwarf::SourceFile* file_ = nullptr;
  unsigned first_line_ = 0;
  std::vector<dwarf::Instance> instances_;  // Of a function.
  std::vector<dwarf::Die> units_;           // Of a file.
  std::map<const void*, LineSites> functions_;
};

/// The sites of FUNC:LINE, FILE:LINE or a lazy pattern. Throws if there is none.
[[nodiscard]] std::vector<Site> sites_of_lines(std::vector<SourceLines> sources,
                                               const Point& point);

}  // namespace probe
