#include "trace/tui/outline.h"

#include <fmt/core.h>

#include "base/text.h"

namespace trace::tui {
namespace {

using profile::CallNode;

constexpr double kHotPercent = 5;

char marker(bool can_unfold, bool is_unfolded) {
  if (!can_unfold) return ' ';
  return is_unfolded ? '-' : '+';
}

}  // namespace

bool Outline::is_unfolded(const std::string& path) {
  if (deeply_ && path.starts_with(*deeply_)) unfolded_.insert(path);
  return unfolded_.contains(path);
}

void Outline::toggle(const Line& line) {
  if (line.can_unfold && unfolded_.erase(line.path) == 0) unfolded_.insert(line.path);
}

void Outline::fold_deeply(const Line* line) {
  std::erase_if(unfolded_, [&](const std::string& path) {
    return line == nullptr || path.starts_with(line->path);
  });
}

void Outline::lay_out(const profile::Table& table, const profile::ReportOptions& options,
                      std::string_view search) {
  const profile::RowLayout layout(table, options);
  profile::CallTrees trees(table.profile(), options.graph);
  const bool has_graph = profile::has_graph(table, options);
  heading_ = layout.heading();
  lines_.clear();
  for (const profile::Row& row : options.shown(table)) {
    const double percent = table.percent(row.total);
    Line line{
        layout.line(row),      {}, &row, row.place, has_graph && percent >= options.graph.threshold,
        percent >= kHotPercent};
    for (const profile::Cell* cell : row.cells) line.path += cell->text + '\0';
    if (line.path.find(search) == std::string::npos) continue;
    const bool is_open = line.can_unfold && is_unfolded(line.path);
    line.text[0] = marker(line.can_unfold, is_open);
    lines_.push_back(line);
    if (is_open) add_branches(trees.of(table, row), line, 1, table, trees);
  }
  deeply_.reset();
}

/// A branch shows the frames up to its next fork at once.
void Outline::add_branches(const CallNode& node, const Line& parent, std::size_t depth,
                           const profile::Table& table, const profile::CallTrees& trees) {
  for (const CallNode& child : node.children) {
    Line line{{},
              parent.path + trees.name(child) + '\0',
              parent.row,
              child.place,
              !child.children.empty()};
    const bool is_open = line.can_unfold && is_unfolded(line.path);
    line.text = fmt::format("{:{}}{} {} {}", "", 3 * depth, marker(line.can_unfold, is_open),
                            trees.figure(child.weight, node.weight, table),
                            base::printable(trees.name(child)));
    lines_.push_back(line);
    if (!is_open) continue;
    const CallNode* last = &child;
    while (last->is_straight()) {
      last = &last->children.front();
      lines_.push_back(
          {fmt::format("{:{}}{}", "", 3 * depth + 5, base::printable(trees.name(*last))),
           fmt::format("{}{}", line.path, last - &child), parent.row, last->place});
    }
    add_branches(*last, line, depth + 1, table, trees);
  }
}

}  // namespace trace::tui
