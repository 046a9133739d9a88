#include "trace/profile/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"

namespace trace::profile {
namespace {

using format::Sheet;

struct Change {
  Sheet::Cells keys;
  std::optional<double> before;
  std::optional<double> after;

  [[nodiscard]] double delta() const { return after.value_or(0) - before.value_or(0); }
};

/// Rows are matched by their text, since the addresses of two builds have nothing in common.
using Changes = std::map<std::vector<std::string>, Change>;

struct Difference {
  std::string event;
  Sheet sheet;
};

Change& change_of(const Row& row, const View& view, Changes& changes) {
  std::vector<std::string> texts;
  Sheet::Cells keys;
  for (std::size_t index = 0; index < row.cells.size(); ++index) {
    const Cell& cell = *row.cells[index];
    texts.push_back(cell.text);
    const bool is_field = view.keys[index].kind == SortKey::Kind::field;
    keys.push_back(is_field ? Sheet::Cell(cell) : Sheet::Cell(cell.text));
  }
  return changes.try_emplace(std::move(texts), Change{std::move(keys)}).first->second;
}

Sheet::Cell cell_for(const std::optional<double>& share) {
  return share ? Sheet::Cell(Sheet::Percent{*share}) : Sheet::Cell();
}

Sheet compare_tables(const Table& before, const Table& after) {
  const View& view = before.view();
  Changes changes;
  for (const Row& row : before.rows()) {
    Change& change = change_of(row, view, changes);
    change.before = change.before.value_or(0) + before.percent(row.total);
  }
  for (const Row& row : after.rows()) {
    Change& change = change_of(row, view, changes);
    change.after = change.after.value_or(0) + after.percent(row.total);
  }
  std::vector<const Change*> ranked;
  for (const auto& [texts, change] : changes) ranked.push_back(&change);
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const Change* change) { return std::abs(change->delta()); });

  std::vector<Sheet::Column> columns{
      {"before", "Baseline"}, {"after", "After"}, {"delta", "Delta"}};
  for (const SortKey& key : view.keys) columns.push_back({key.name, key.heading});
  Sheet sheet(std::move(columns));
  for (const Change* change : ranked) {
    Sheet::Cells cells{cell_for(change->before), cell_for(change->after),
                       Sheet::Percent{.value = change->delta(), .is_change = true}};
    cells.insert(cells.end(), change->keys.begin(), change->keys.end());
    sheet.add(std::move(cells));
  }
  return sheet;
}

std::vector<Difference> compare(const Profile& before, const Profile& after, const View& view) {
  const std::vector<const Profile::Event*> olds = before.sampled_events();
  const std::vector<const Profile::Event*> news = after.sampled_events();
  const bool each_has_one = olds.size() == 1 && news.size() == 1;
  std::vector<Difference> differences;
  for (const Profile::Event* old : olds) {
    for (const Profile::Event* fresh : news) {
      if (old->name != fresh->name && !each_has_one) continue;
      differences.push_back(
          {old->name == fresh->name ? old->name : old->name + " against " + fresh->name,
           compare_tables(Table(before, *old, view), Table(after, *fresh, view))});
    }
  }
  if (differences.empty()) {
    throw base::Error({.message = "the recordings have no event in common",
                       .hint = "record both with the same -e"});
  }
  return differences;
}

}  // namespace

void print_diff(const Profile& before, const Profile& after, const View& view,
                format::Output& out) {
  for (const auto& [event, sheet] : compare(before, after, view)) {
    out.add(fmt::format("# Event '{}'\n# Lost samples: {} before, {} after\n{}\n",
                        base::printable(event), before.lost, after.lost, sheet.text()));
  }
  out.flush();
}

void print_diff_json(const Profile& before, const Profile& after, const View& view,
                     format::Output& out) {
  format::JsonWriter json(out);
  json.begin_object().member("lost_before", before.lost).member("lost_after", after.lost);
  json.key("events").begin_array();
  for (const auto& [event, sheet] : compare(before, after, view)) {
    json.begin_object().member("event", event);
    sheet.write(json.key("rows"));
    json.end_object();
  }
  json.end_array().end_object().end_line();
  out.flush();
}

}  // namespace trace::profile
