#pragma once
#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "arch/instructions.h"
#include "probe/site/site.h"

namespace probe {

/// Finds where lines of source begin within one out-of-line function, so that a probe fires once
/// each time a line is reached.
class LineSites {
 public:
  LineSites(Target& target, const dwarf::Die& function);

  /// With a `column`, only the statement that holds it counts.
  [[nodiscard]] std::vector<Site> of_line(const dwarf::SourceFile* file, unsigned line,
                                          unsigned column = 0);
  /// The lines of `copy`, the function itself or a call inlined into it, that have code here.
  [[nodiscard]] std::vector<unsigned> lines_of(const dwarf::Die& copy);

 private:
  struct Copy {
    dwarf::Instance instance;
    const dwarf::SourceFile* file = nullptr;
    unsigned first_line = 0;
  };

  void add_continued_rows();
  void add_opening_rows();
  /// The first line of the function in the source that holds this line, or 0.
  [[nodiscard]] unsigned enclosing(const dwarf::SourceFile* file, unsigned line) const;
  [[nodiscard]] const Copy* owner_of(const dwarf::Row& row) const;
  [[nodiscard]] bool is_entered(std::uint64_t address, const std::set<std::uint64_t>& own_rows,
                                const std::set<std::uint64_t>& other_lines) const;
  void keep_entering(std::vector<const dwarf::Row*>& rows, const Copy& owner);
  [[nodiscard]] dwarf::Scopes blocks_around(const dwarf::Row& row, const dwarf::Die& copy) const;
  [[nodiscard]] Site make_site(const dwarf::Row& row, const Copy& owner) const;

  Target& target_;
  dwarf::Die function_;
  bool is_optimized_;
  bool has_views_;
  bool has_opening_rows_ = false;
  std::vector<const dwarf::Row*> statements_;  // Those of one address are neighbours.
  std::list<dwarf::Row> continued_;            // Statements that the line table lacks.
  std::vector<Copy> copies_;
  std::optional<arch::FlowGraph> graph_;
};

/// Where else the inlined call of `start` begins. When gcc copies a stretch of code, the debuginfo
/// names one entry of each call in it, but the line table marks them all.
[[nodiscard]] std::vector<Site> repeated_starts(const Site& start, Target& target);

}  // namespace probe
