#include "trace/summary/histogram.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace trace::summary {

Wide Histogram::index_of(Wide value) const {
  if (step_ != 0) return (value < 0 ? value - step_ + 1 : value) / step_;
  const auto width =
      static_cast<Wide>(std::bit_width(static_cast<std::uint64_t>(value < 0 ? -value : value)));
  return value < 0 ? -width : width;
}

Histogram::Bucket Histogram::bucket(Wide index) const {
  const auto found = counts_.find(index);
  const std::uint64_t count = found == counts_.end() ? 0 : found->second;
  if (step_ != 0) return {index * step_, (index + 1) * step_ - 1, count};
  const Wide limit = Wide{1} << (index < 0 ? -index : index);
  return index < 0 ? Bucket{1 - limit, -limit / 2, count} : Bucket{limit / 2, limit - 1, count};
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
  std::vector<Bucket> all;
  for (const auto& [index, count] : counts_) all.push_back(bucket(index));
  return all;
}

std::string Histogram::draw(std::string_view indent,
                            const std::function<std::string(Wide)>& label) const {
  constexpr Wide kMaxEmptyRun = 8;
  constexpr std::uint64_t kBarWidth = 40;
  std::vector<std::pair<std::string, std::optional<std::uint64_t>>> rows;
  std::uint64_t most = 1;
  for (auto entry = counts_.begin(); entry != counts_.end(); ++entry) {
    Wide index = entry == counts_.begin() ? entry->first : std::prev(entry)->first + 1;
    if (entry->first - index > kMaxEmptyRun) {
      rows.emplace_back("...", std::nullopt);
      index = entry->first;
    }
    for (; index <= entry->first; ++index) {
      const Bucket range = bucket(index);
      rows.emplace_back(range.first == range.last ? label(range.first)
                                                  : label(range.first) + " .. " + label(range.last),
                        range.count);
    }
    most = std::max(most, entry->second);
  }
  std::size_t width = 0;
  for (const auto& [name, count] : rows) width = std::max(width, name.size());
  std::string text;
  for (const auto& [name, count] : rows) {
    text += fmt::format("{}{:>{}}", indent, name, width);
    if (count) {
      const auto length = static_cast<std::size_t>((Wide{*count} * kBarWidth + most - 1) / most);
      text += fmt::format(" {:>9} |{:<{}}|", *count, std::string(length, '#'), kBarWidth);
    }
    text += '\n';
  }
  return text;
}

void Histogram::write(format::JsonWriter& json) const {
  json.begin_array();
  for (const Bucket& range : buckets()) {
    json.begin_object().member("from", range.first).member("to", range.last);
    json.member("count", range.count).end_object();
  }
  json.end_array();
}

Percentiles::Percentiles(std::vector<std::uint64_t> bins, Wide sum)
    : counts_(std::move(bins)),
      count_(std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0})),
      sum_(sum) {}

void Percentiles::add(const Percentiles& others) {
  if (others.count_ == 0) return;
  counts_.resize(std::max(counts_.size(), others.counts_.size()));
  for (std::size_t bin = 0; bin < others.counts_.size(); ++bin) counts_[bin] += others.counts_[bin];
  count_ += others.count_;
  min_ = std::min(min_, others.min_);
  max_ = std::max(max_, others.max_);
  sum_ += others.sum_;
}

void Percentiles::add(std::uint64_t value) {
  const std::uint64_t shift =
      std::max<int>(static_cast<int>(std::bit_width(value)) - kPrecision - 1, 0);
  const std::size_t index = (shift << kPrecision) + (value >> shift);
  if (index >= counts_.size()) counts_.resize(index + 1);
  ++counts_[index];
  ++count_;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
  sum_ += value;
}

std::uint64_t Percentiles::highest_in(std::size_t bin) {
  const std::uint64_t shift = std::max<std::size_t>(bin >> kPrecision, 1) - 1;
  const std::uint64_t leading_bits = bin - (shift << kPrecision);
  return ((leading_bits + 1) << shift) - 1;
}

std::uint64_t Percentiles::at(unsigned percent) const {
  const Wide rank = (Wide{count_} * percent + 99) / 100;
  std::size_t bin = 0;
  for (Wide seen = counts_[0]; seen < rank;) seen += counts_[++bin];
  return std::clamp(highest_in(bin), min_, max_);
}

Histogram Percentiles::histogram() const {
  Histogram ranges;
  for (std::size_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] > 0) ranges.add(highest_in(bin), counts_[bin]);
  }
  return ranges;
}

}  // namespace trace::summary
