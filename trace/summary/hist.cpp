#include "trace/summary/hist.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace trace::summary {
namespace {

using format::Value;
using model::Column;
using model::Event;

// For each row that is allowed, this much memory is; a bucket takes about kBucketBytes of it.
constexpr std::size_t kBytesPerRow = 2048;
constexpr std::size_t kBucketBytes = 64;

std::optional<Column> numeric_column(model::Session& session,
                                     const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  Column column(session, *name);
  using enum Column::Builtin;
  const auto is_number = [](const format::Field* field) {
    return !field->is_list && field->kind != Value::Kind::text;
  };
  const auto builtin = column.builtin();
  const bool is_text = builtin == comm || builtin == event || builtin == sym || builtin == dso;
  if (column.fields().empty() ? is_text : std::ranges::none_of(column.fields(), is_number)) {
    throw base::Error(
        {.message = fmt::format("'{}' is not a number", *name), .hint = "count by it with --by"});
  }
  return column;
}

}  // namespace

Hist::Hist(model::Session& session, HistOptions options, format::Output& out)
    : options_(std::move(options)),
      out_(out),
      key_(session, options_.keys),
      sum_(numeric_column(session, options_.sum)),
      distribution_(numeric_column(session, options_.distribution)) {}

Hist::Row* Hist::row_for(const Event& event) {
  key_.read(event, key_bytes_);
  if (const auto found = rows_.find(key_bytes_); found != rows_.end()) return &found->second;
  if (rows_.size() >= options_.max_rows || memory_ / kBytesPerRow >= options_.max_rows)
    return nullptr;
  memory_ += sizeof(Row) + 3 * key_bytes_.size();
  Row row{.cells = options_.json ? std::vector{key_.json(event)} : key_.texts(event),
          .histogram = Histogram(options_.step)};
  if (!options_.json) row.frames = key_.frames(event);
  return &rows_.emplace(key_bytes_, std::move(row)).first->second;
}

std::optional<Wide> Hist::number(const std::optional<Column>& column, const Event& event) {
  if (!column) return std::nullopt;
  const Value value = column->read(event);
  if (value.is_number()) return value.number();
  ++faults_;
  return std::nullopt;
}

void Hist::sample(const Event& event) {
  ++events_;
  Row* row = row_for(event);
  const std::optional<Wide> value = number(distribution_, event);
  if (row != nullptr && value && !row->histogram.has_bucket(*value)) {
    const bool fits = row->count == 0 || memory_ / kBytesPerRow < options_.max_rows;
    if (fits) memory_ += kBucketBytes;
    if (!fits) row = nullptr;
  }
  if (row == nullptr) {
    ++overflow_;
    return;
  }
  ++row->count;
  row->sum += number(sum_, event).value_or(0);
  if (value) row->histogram.add(*value);
}

void Hist::pause() {
  if (!options_.interval) return;
  const Clock::time_point now = Clock::now();
  if (!next_table_) next_table_ = now + *options_.interval;
  if (now < *next_table_) return;
  next_table_ = std::max(*next_table_ + *options_.interval, now);
  print();
}

std::vector<const Hist::Row*> Hist::ranked() const {
  std::vector<const Row*> rows;
  for (const auto& [key, row] : rows_) rows.push_back(&row);
  std::ranges::sort(rows, [](const Row* a, const Row* b) {
    return std::tie(b->sum, b->count, a->cells, a->frames) <
           std::tie(a->sum, a->count, b->cells, b->frames);
  });
  rows.resize(std::min<std::uint64_t>(rows.size(), options_.top));
  return rows;
}

void Hist::print() {
  ++tables_;
  if (options_.json) {
    print_json();
  } else {
    print_text();
  }
  out_.flush();
  rows_.clear();
  all_overflow_ += overflow_;
  memory_ = overflow_ = lost_ = 0;
}

void Hist::print_text() {
  const std::vector<const Row*> rows = ranked();
  std::vector<std::vector<std::string>> lines = {{"count"}};
  if (sum_) lines[0].push_back(fmt::format("sum({})", *options_.sum));
  const std::size_t numbers = lines[0].size();
  std::ranges::copy(key_.names(), std::back_inserter(lines[0]));
  for (const Row* row : rows) {
    std::vector<std::string>& line = lines.emplace_back(1, std::to_string(row->count));
    if (sum_) line.push_back(fmt::format("{}", row->sum));
    std::ranges::copy(row->cells, std::back_inserter(line));
  }
  constexpr std::size_t kMaxPadding = 48;
  std::vector<std::size_t> widths(lines[0].size());
  for (const std::vector<std::string>& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i)
      widths[i] = std::max(widths[i], std::min(line[i].size(), kMaxPadding));
  }
  if (options_.interval) {
    const std::time_t now = std::time(nullptr);
    out_.add(fmt::format("{}{:%T}\n", tables_ > 1 ? "\n" : "", *std::localtime(&now)));
  }
  const bool is_duration = distribution_ && distribution_->fields().empty() &&
                           distribution_->builtin() == Column::Builtin::duration;
  const auto label = [&](Wide end) {
    return is_duration ? duration_text(static_cast<std::uint64_t>(end)) : fmt::format("{}", end);
  };
  const std::string indent(widths[0] + 4, ' ');
  for (std::size_t index = 0; index < lines.size(); ++index) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::string& cell = lines[index][i];
      out_.add(i < numbers ? fmt::format("  {:>{}}", cell, widths[i])
                           : fmt::format("  {:<{}}", cell, i + 1 < widths.size() ? widths[i] : 0));
    }
    out_.add('\n');
    if (index == 0) continue;
    for (const std::string& frame : rows[index - 1]->frames)
      out_.add(indent + base::printable(frame) + '\n');
    out_.add(rows[index - 1]->histogram.draw(indent, label));
    out_.flush_if_full();
  }
  if (rows.size() < rows_.size())
    out_.add(fmt::format("({})\n", base::counted(rows_.size() - rows.size(), "more row")));
  if (overflow_ > 0)
    out_.add(fmt::format("(overflow: {} in no row)\n", base::counted(overflow_, "event")));
  if (lost_ > 0) out_.add(fmt::format("(lost {})\n", base::counted(lost_, "event")));
}

void Hist::print_json() {
  const std::string start = options_.interval ? fmt::format("{{\"interval\":{},", tables_) : "{";
  for (const Row* row : ranked()) {
    out_.add(fmt::format(R"({}"key":{},"count":{})", start, row->cells[0], row->count));
    if (sum_) out_.add(fmt::format(",\"sum\":{}", row->sum));
    if (distribution_) out_.add(",\"buckets\":" + row->histogram.json());
    out_.add("}\n");
    out_.flush_if_full();
  }
  if (overflow_ > 0) out_.add(fmt::format("{}\"overflow\":{}}}\n", start, overflow_));
  if (lost_ > 0) out_.add(fmt::format("{}\"lost\":{}}}\n", start, lost_));
}

std::vector<base::Diagnostic> Hist::warnings() const {
  std::vector<base::Diagnostic> warnings;
  if (all_overflow_ > 0) {
    warnings.push_back(
        {.message = fmt::format("overflow: the table had no room for {}",
                                base::counted(all_overflow_, "event")),
         .hint = fmt::format("raise --max-rows from {}, or use coarser keys", options_.max_rows)});
  }
  if (faults_ > 0) {
    warnings.push_back(
        {.message = fmt::format("sums and distributions leave out {} that could not be read",
                                base::counted(faults_, "value"))});
  }
  return warnings;
}

}  // namespace trace::summary
