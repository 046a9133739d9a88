#include "trace/profile/diff.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace trace::profile {
namespace {

using format::Sheet;

struct Shares {
  std::optional<double> before;
  std::optional<double> after;

  [[nodiscard]] double change() const { return after.value_or(0) - before.value_or(0); }
};

Sheet::Cell cell_for(const std::optional<double>& share) {
  return share ? Sheet::Cell(Sheet::Percent{*share}) : Sheet::Cell();
}

/// Rows are matched by their text, since the addresses of two builds have nothing in common.
Sheet compare(const Table& before, const Table& after) {
  std::map<std::vector<std::string>, Shares> by_cells;
  for (const auto& [table, side] :
       {std::pair(&before, &Shares::before), std::pair(&after, &Shares::after)}) {
    for (const Row& row : table->rows()) {
      std::vector<std::string> cells;
      cells.reserve(row.cells.size());
      for (const Cell* cell : row.cells) cells.push_back(cell->text);
      std::optional<double>& share = by_cells[cells].*side;
      share = share.value_or(0) + table->percent(row.total);
    }
  }
  std::vector<std::pair<std::vector<std::string>, Shares>> rows(by_cells.begin(), by_cells.end());
  std::ranges::stable_sort(rows, std::greater(),
                           [](const auto& row) { return std::abs(row.second.change()); });
  std::vector<Sheet::Column> columns{
      {"before", "Baseline"}, {"after", "After"}, {"delta", "Delta"}};
  for (const SortKey& key : before.view().keys) columns.push_back({key.name, key.heading});
  Sheet sheet(std::move(columns));
  for (const auto& [texts, shares] : rows) {
    Sheet::Cells cells{cell_for(shares.before), cell_for(shares.after),
                       Sheet::Percent{shares.change(), true}};
    cells.insert(cells.end(), texts.begin(), texts.end());
    sheet.add(std::move(cells));
  }
  return sheet;
}

}  // namespace

std::vector<Difference> compare(const Profile& before, const Profile& after, const View& view) {
  const std::vector<const Profile::Event*> olds = before.sampled_events();
  const std::vector<const Profile::Event*> news = after.sampled_events();
  std::vector<Difference> differences;
  for (const Profile::Event* old : olds) {
    for (const Profile::Event* fresh : news) {
      if (old->name != fresh->name && (olds.size() > 1 || news.size() > 1)) continue;
      differences.push_back(
          {old->name == fresh->name ? old->name : old->name + " against " + fresh->name,
           compare(Table(before, *old, view), Table(after, *fresh, view))});
    }
  }
  if (differences.empty()) {
    throw base::Error({.message = "the recordings have no event in common",
                       .hint = "record both with the same -e"});
  }
  return differences;
}

}  // namespace trace::profile
