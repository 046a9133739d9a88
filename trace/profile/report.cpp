#include "trace/profile/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "trace/format/json_writer.h"

namespace trace::profile {
namespace {

using format::JsonWriter;
using format::Output;
using Type = GraphOptions::Type;

constexpr std::size_t kMaxWidth = 80;
constexpr std::size_t kGraphMargin = 12;

class GraphPrinter {
 public:
  GraphPrinter(const Table& table, CallTrees& trees, Output& out)
      : table_(table), trees_(trees), out_(out) {}

  void print(const Row& row) {
    const CallNode root = trees_.of(table_, row);
    if (root.children.empty()) return;
    std::string margin(kGraphMargin, ' ');
    if (type() == Type::flat || type() == Type::folded) {
      print_paths(root);
    } else if (root.is_straight()) {
      out_.add(margin + "|\n" + margin + "---");
      print_run(root.children.front(), margin + "   ");
    } else {
      print_branches(root, margin);
    }
    if (type() != Type::folded) out_.add('\n');
  }

 private:
  struct Leaf {
    Weight weight;
    std::vector<const CallNode*> path;
  };

  [[nodiscard]] Type type() const { return trees_.options().type; }

  /// A node, those below it that take all of its weight, and then the branches.
  void print_run(const CallNode& first, const std::string& margin) {
    const CallNode* node = &first;
    out_.add(base::printable(trees_.name(*node)) + '\n');
    while (node->is_straight()) {
      node = &node->children.front();
      out_.add(margin + base::printable(trees_.name(*node)) + '\n');
    }
    print_branches(*node, margin);
  }

  void print_branches(const CallNode& node, const std::string& margin) {
    for (const CallNode& child : node.children) {
      const std::string rail = &child == &node.children.back() ? " " : "|";
      out_.add(fmt::format("{0}|\n{0}{1}--{2}--", margin, rail,
                           trees_.figure(child.weight, node.weight, table_)));
      print_run(child, margin + rail + std::string(10, ' '));
      out_.flush_if_full();
    }
  }

  void collect(const CallNode& node, std::vector<const CallNode*>& path,
               std::vector<Leaf>& leaves) const {
    if (!path.empty() && node.own.samples > 0 &&
        table_.percent(node.own) >= trees_.options().threshold) {
      leaves.push_back({node.own, path});
    }
    for (const CallNode& child : node.children) {
      path.push_back(&child);
      collect(child, path, leaves);
      path.pop_back();
    }
  }

  void print_paths(const CallNode& root) {
    std::vector<const CallNode*> path;
    std::vector<Leaf> leaves;
    collect(root, path, leaves);
    std::ranges::stable_sort(leaves, std::greater(),
                             [](const Leaf& leaf) { return leaf.weight.period; });
    for (const Leaf& leaf : leaves) {
      const std::string figure = trees_.figure(leaf.weight, root.weight, table_);
      std::vector<std::string> names;
      names.reserve(leaf.path.size());
      for (const CallNode* node : leaf.path) names.push_back(base::printable(trees_.name(*node)));
      if (type() == Type::flat) {
        out_.add(fmt::format("{:{}}{}\n", "", kGraphMargin, figure));
        for (const std::string& name : names) {
          out_.add(fmt::format("{:{}}    {}\n", "", kGraphMargin, name));
        }
      } else {
        out_.add(fmt::format("{} {}\n", figure, fmt::join(names, ";")));
      }
      out_.flush_if_full();
    }
  }

  const Table& table_;
  CallTrees& trees_;
  Output& out_;
};

void write_weight(JsonWriter& json, const Weight& weight, const Table& table) {
  json.member("percent", JsonWriter::Percent{table.percent(weight)});
  json.member("samples", weight.samples).member("period", weight.period);
}

void write_calls(JsonWriter& json, const CallNode& node, const Table& table,
                 const CallTrees& trees) {
  json.key("calls").begin_array();
  for (const CallNode& child : node.children) {
    json.begin_object().member("symbol", trees.name(child));
    write_weight(json, child.weight, table);
    write_calls(json, child, table, trees);
    json.end_object();
  }
  json.end_array();
}

void write_row(JsonWriter& json, const Row& row, const Table& table, const ReportOptions& options,
               CallTrees& trees) {
  json.begin_object();
  for (std::size_t index = 0; index < row.cells.size(); ++index) {
    json.member(table.view().keys[index].name, JsonWriter::Verbatim{row.cells[index]->json});
  }
  write_weight(json, row.self, table);
  if (table.has_children()) {
    json.key("children").begin_object();
    write_weight(json, row.total, table);
    json.end_object();
  }
  if (has_graph(table, options)) write_calls(json, trees.of(table, row), table, trees);
  json.end_object();
}

}  // namespace

std::span<const Row> ReportOptions::shown(const Table& table) const {
  const std::span<const Row> rows =
      std::span(table.rows()).first(std::min(max_rows, table.rows().size()));
  return {rows.begin(), std::ranges::find_if(rows, [&](const Row& row) {
            return table.percent(row.total) < percent_limit;
          })};
}

bool has_graph(const Table& table, const ReportOptions& options) {
  return (table.event().has_stacks || table.event().has_arcs) && options.graph.type != Type::none;
}

RowLayout::RowLayout(const Table& table, const ReportOptions& options)
    : table_(table), options_(options) {
  const auto add = [&](std::string heading, std::size_t width) {
    widths_.push_back(std::max(width, heading.size()));
    headings_.push_back(std::move(heading));
  };
  if (table.has_children()) add("Children", 8);
  add(table.has_children() ? "Self" : "Overhead", 8);
  if (options.show_samples) add("Samples", 12);
  if (options.show_period) add("Period", 12);
  figures_ = widths_.size();
  const std::vector<SortKey>& keys = table.view().keys;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    std::size_t width = 0;
    for (const Row& row : options.shown(table))
      width = std::max(width, row.cells[index]->text.size());
    add(base::printable(keys[index].heading), std::min(width, kMaxWidth));
  }
}

std::string RowLayout::join(const std::vector<std::string>& cells) const {
  std::string line;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const std::size_t gap = widths_[index] - std::min(widths_[index], cells[index].size());
    line.append(2 + (index < figures_ ? gap : 0), ' ') += cells[index];
    if (index >= figures_ && index + 1 < cells.size()) line.append(gap, ' ');
  }
  return line;
}

std::string RowLayout::heading() const {
  return join(headings_);
}

std::string RowLayout::underline() const {
  std::vector<std::string> dots;
  dots.reserve(widths_.size());
  for (const std::size_t width : widths_) dots.emplace_back(width, '.');
  return join(dots);
}

std::string RowLayout::line(const Row& row) const {
  std::vector<std::string> cells;
  if (table_.has_children()) cells.push_back(fmt::format("{:.2f}%", table_.percent(row.total)));
  cells.push_back(fmt::format("{:.2f}%", table_.percent(row.self)));
  if (options_.show_samples) cells.push_back(std::to_string(row.self.samples));
  if (options_.show_period) cells.push_back(std::to_string(row.self.period));
  for (const Cell* cell : row.cells) cells.push_back(base::printable(cell->text));
  return join(cells);
}

void print_report(const Profile& profile, const View& view, const ReportOptions& options,
                  Output& out) {
  CallTrees trees(profile, options.graph);
  for (const Profile::Event& event : profile.events) {
    if (event.total.samples == 0) continue;
    const Table table(profile, event, view);
    const RowLayout layout(table, options);
    out.add(
        fmt::format("# Total Lost Samples: {}\n#\n# Samples: {} of event '{}'\n# Event count "
                    "(approx.): {}\n#\n#{}\n#{}\n#\n",
                    profile.lost, event.total.samples, base::printable(event.name),
                    event.total.period, layout.heading().substr(1), layout.underline().substr(1)));
    for (const Row& row : options.shown(table)) {
      out.add(layout.line(row) + '\n');
      if (has_graph(table, options)) GraphPrinter(table, trees, out).print(row);
      out.flush_if_full();
    }
    out.add('\n');
  }
  out.flush();
}

void print_report_json(const Profile& profile, const View& view, const ReportOptions& options,
                       Output& out) {
  CallTrees trees(profile, options.graph);
  JsonWriter json(out);
  json.begin_object().member("lost", profile.lost).key("events").begin_array();
  for (const Profile::Event* event : profile.sampled_events()) {
    json.begin_object().member("event", event->name);
    json.member("samples", event->total.samples).member("period", event->total.period);
    json.key("rows").begin_array();
    const Table table(profile, *event, view);
    for (const Row& row : options.shown(table)) {
      write_row(json, row, table, options, trees);
      out.flush_if_full();
    }
    json.end_array().end_object();
  }
  json.end_array().end_object().end_line();
  out.flush();
}

}  // namespace trace::profile
