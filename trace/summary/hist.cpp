#include "trace/summary/hist.h"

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
/// A row has its key as bytes, as text and as JSON.
constexpr std::size_t kCopiesOfKey = 3;

std::optional<Column> numeric_column(model::Session& session,
                                     const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  Column column(session, *name);
  const auto is_number = [](const format::Field* field) {
    return !field->is_list && field->kind != Value::Kind::text;
  };
  const bool is_text = column.builtin() && Column::is_text(*column.builtin());
  if (column.fields().empty() ? is_text : std::ranges::none_of(column.fields(), is_number)) {
    throw base::Error(
        {.message = fmt::format("'{}' is not a number", *name), .hint = "count by it with --by"});
  }
  return column;
}

std::optional<Wide> number_of(const std::optional<Column>& column, const Event& event) {
  if (!column) return std::nullopt;
  const Value value = column->read(event);
  return value.is_number() ? std::optional(value.number()) : std::nullopt;
}

}  // namespace

Hist::Hist(model::Session& session, HistOptions options)
    : options_(std::move(options)),
      key_(session, options_.keys),
      sum_(numeric_column(session, options_.sum)),
      distribution_(numeric_column(session, options_.distribution)) {}

bool Hist::has_memory() const {
  return memory_ / kBytesPerRow < options_.max_rows;
}

/// Null if there is no room for it.
template <typename MakeLabel>
HistRow* Hist::row_for(const std::string& key, const MakeLabel& make_label) {
  if (const auto found = rows_.find(key); found != rows_.end()) return &found->second;
  if (rows_.size() >= options_.max_rows || !has_memory()) return nullptr;
  memory_ += sizeof(HistRow) + kCopiesOfKey * key.size();
  HistRow row{.label = make_label(), .histogram = Histogram(options_.step)};
  return &rows_.emplace(key, std::move(row)).first->second;
}

void Hist::add_to(HistRow* row, std::optional<Wide> value, std::optional<Wide> sum,
                  std::uint64_t count) {
  events_ += count;
  const bool needs_bucket = row != nullptr && value && !row->histogram.has_bucket(*value);
  if (row == nullptr || (needs_bucket && row->count > 0 && !has_memory())) {
    overflow_ += count;
    return;
  }
  if (needs_bucket) memory_ += kBucketBytes;
  row->count += count;
  row->sum += sum.value_or(0);
  if (value) row->histogram.add(*value, count);
  if (sum_ && !sum) faults_ += count;
  if (distribution_ && !value) faults_ += count;
}

void Hist::sample(const Event& event) {
  key_.read(event, key_bytes_);
  HistRow* row = row_for(key_bytes_, [&] { return key_.label(event); });
  add_to(row, number_of(distribution_, event), number_of(sum_, event), 1);
}

Hist::Cell Hist::cell_of(const Event& event) {
  Cell cell{.label = key_.label(event),
            .value = number_of(distribution_, event),
            .has_sum = number_of(sum_, event).has_value()};
  key_.read(event, cell.key);
  return cell;
}

void Hist::add(const Cell& cell, std::uint64_t count, Wide sum) {
  HistRow* row = row_for(cell.key, [&] { return cell.label; });
  add_to(row, cell.value, cell.has_sum ? std::optional(sum) : std::nullopt, count);
}

HistTable Hist::take_table() {
  HistTable table{.overflow = overflow_, .lost = lost_};
  for (auto& [key, row] : rows_) table.rows.push_back(std::move(row));
  std::ranges::sort(table.rows, [](const HistRow& a, const HistRow& b) {
    return std::tie(b.sum, b.count, a.label.texts, a.label.frames) <
           std::tie(a.sum, a.count, b.label.texts, b.label.frames);
  });
  rows_.clear();
  all_overflow_ += overflow_;
  memory_ = overflow_ = lost_ = 0;
  return table;
}

bool Hist::distributes_durations() const {
  return distribution_ && distribution_->fields().empty() &&
         distribution_->builtin() == Column::Builtin::duration;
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
