#include "trace/summary/hist_printer.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace trace::summary {
namespace {

using Line = std::vector<std::string>;

/// One long key does not push the next column off the screen.
std::vector<std::size_t> column_widths(const std::vector<Line>& lines) {
  constexpr std::size_t kMaxPadding = 48;
  std::vector<std::size_t> widths(lines.front().size());
  for (const Line& line : lines) {
    for (std::size_t column = 0; column < line.size(); ++column)
      widths[column] = std::max(widths[column], std::min(line[column].size(), kMaxPadding));
  }
  return widths;
}

/// The first `numbers` columns are set to the right.
std::string aligned(const Line& line, const std::vector<std::size_t>& widths, std::size_t numbers) {
  std::string text;
  for (std::size_t column = 0; column < line.size(); ++column) {
    const bool is_last = column + 1 == line.size();
    if (column < numbers) {
      text += fmt::format("  {:>{}}", line[column], widths[column]);
    } else {
      text += fmt::format("  {:<{}}", line[column], is_last ? 0 : widths[column]);
    }
  }
  return text + '\n';
}

}  // namespace

void HistPrinter::print(const HistTable& table) {
  ++tables_;
  const auto rows =
      std::span(table.rows).first(std::min<std::uint64_t>(table.rows.size(), layout_.top));
  if (layout_.is_json) {
    print_json(table, rows);
  } else {
    print_text(table, rows);
  }
  out_.flush();
}

void HistPrinter::print_text(const HistTable& table, std::span<const HistRow> rows) {
  const std::optional<std::string>& sum = hist_.options().sum;
  std::vector<Line> lines = {{"count"}};
  if (sum) lines[0].push_back(fmt::format("sum({})", *sum));
  const std::size_t numbers = lines[0].size();
  std::ranges::copy(hist_.key().names(), std::back_inserter(lines[0]));
  for (const HistRow& row : rows) {
    Line& line = lines.emplace_back(1, std::to_string(row.count));
    if (sum) line.push_back(fmt::format("{}", row.sum));
    std::ranges::copy(row.label.texts, std::back_inserter(line));
  }

  if (layout_.has_intervals) {
    const std::time_t now = std::time(nullptr);
    out_.add(fmt::format("{}{:%T}\n", tables_ > 1 ? "\n" : "", *std::localtime(&now)));
  }
  const auto range_end = [&](Wide end) {
    if (hist_.distributes_durations()) return duration_text(static_cast<std::uint64_t>(end));
    return fmt::format("{}", end);
  };
  const std::vector<std::size_t> widths = column_widths(lines);
  const std::string indent(widths[0] + 4, ' ');
  out_.add(aligned(lines[0], widths, numbers));
  for (std::size_t index = 0; index < rows.size(); ++index) {
    out_.add(aligned(lines[index + 1], widths, numbers));
    for (const std::string& frame : rows[index].label.frames)
      out_.add(indent + base::printable(frame) + '\n');
    out_.add(rows[index].histogram.draw(indent, range_end));
    out_.flush_if_full();
  }

  if (const std::size_t hidden = table.rows.size() - rows.size(); hidden > 0)
    out_.add(fmt::format("({})\n", base::counted(hidden, "more row")));
  if (table.overflow > 0)
    out_.add(fmt::format("(overflow: {} in no row)\n", base::counted(table.overflow, "event")));
  if (table.lost > 0) out_.add(fmt::format("(lost {})\n", base::counted(table.lost, "event")));
}

void HistPrinter::print_json(const HistTable& table, std::span<const HistRow> rows) {
  format::JsonWriter json(out_);
  const auto begin_line = [&]() -> format::JsonWriter& {
    json.begin_object();
    if (layout_.has_intervals) json.member("interval", tables_);
    return json;
  };
  for (const HistRow& row : rows) {
    begin_line().member("key", format::JsonWriter::Verbatim{row.label.json});
    json.member("count", row.count);
    if (hist_.options().sum) json.member("sum", row.sum);
    if (hist_.options().distribution) row.histogram.write(json.key("buckets"));
    json.end_object().end_line();
    out_.flush_if_full();
  }
  if (table.overflow > 0) begin_line().member("overflow", table.overflow).end_object().end_line();
  if (table.lost > 0) begin_line().member("lost", table.lost).end_object().end_line();
}

}  // namespace trace::summary
