#include "probe/value/liveness.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "probe/site/line_sites.h"
#include "probe/value/variables.h"

namespace probe {

Absence explain_absence(const dwarf::Die& variable, const Site& site, Target& target) {
  constexpr std::size_t kShown = 3;
  dwarf::Lines& table = target.debug_info()->lines();
  const dwarf::Die owner = site.owner();
  const auto [file, first_line] = table.declaration_of(owner);
  unsigned here = site.kind == Site::Kind::line ? site.line : first_line;
  if (site.kind == Site::Kind::address) {
    const dwarf::Row* row = table.row_at(owner.unit(), site.address);
    if (row != nullptr && row->file == file) here = row->line;
  }
  LineSites sites(target, site.scopes.front());
  std::vector<unsigned> lines = sites.lines_of(owner);
  std::ranges::stable_sort(
      lines, {}, [&](unsigned line) { return std::max(line, here) - std::min(line, here); });
  std::vector<unsigned> live;
  for (const unsigned line : lines) {
    if (live.size() == kShown) break;
    const auto has_it = [&](const Site& other) {
      return other.owner() == owner && Variables(target, other).has_value(variable);
    };
    if (std::ranges::any_of(sites.of_line(file, line), has_it)) live.push_back(line);
  }
  if (live.empty())
    return {
        owner == site.scopes.front() ? "is optimized out" : "is optimized out in this inlined copy",
        ""};
  std::ranges::sort(live);
  std::vector<std::string> names;
  names.reserve(live.size());
  for (const unsigned line : live)
    names.push_back(fmt::format("{}:{}", target.debug_info()->index().qualified_name(owner),
                                line - first_line));
  return {live.front() > here  ? "is not yet live here"
          : live.back() < here ? "is no longer live here"
                               : "is not live here",
          fmt::format("it is live at {}", fmt::join(names, ", "))};
}

}  // namespace probe
