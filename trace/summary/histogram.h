#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "trace/format/field.h"
#include "trace/format/json_writer.h"
#include "trace/script/duration_text.h"

namespace trace::summary {

using format::Wide;

/// How many values fall in each of a row of ranges.
class Histogram {
 public:
  struct Bucket {
    Wide first = 0;
    Wide last = 0;
    std::uint64_t count = 0;
  };

  /// Ranges are `step` wide; with 0, they double: 0, 1, 2 to 3, 4 to 7, and likewise below 0.
  explicit Histogram(std::uint64_t step = 0) : step_(step) {}

  /// Whether adding `value` would take no more memory.
  [[nodiscard]] bool has_bucket(Wide value) const { return counts_.contains(index_of(value)); }
  void add(Wide value, std::uint64_t count = 1) { counts_[index_of(value)] += count; }

  /// Those that are not empty, ascending.
  [[nodiscard]] std::vector<Bucket> buckets() const;
  /// A line with a bar for each range, each after `indent`. `label` names one end of a range.
  [[nodiscard]] std::string draw(std::string_view indent,
                                 const std::function<std::string(Wide)>& label) const;
  /// [{"from":4,"to":7,"count":2}]
  void write(format::JsonWriter& json) const;

 private:
  [[nodiscard]] Wide index_of(Wide value) const;
  [[nodiscard]] Bucket bucket(Wide index) const;

  std::uint64_t step_;
  std::map<Wide, std::uint64_t> counts_;
};

/// Percentiles of any number of values in fixed memory, each within 0.1% of the true one.
///
/// Values are counted in bins, much as floating-point numbers are laid out. A value is shifted
/// right until it has only kPrecision bits below its highest, and its bin is
///
///     (shift << kPrecision) + (value >> shift)
class Percentiles {
 public:
  static constexpr int kPrecision = 10;

  Percentiles() = default;
  /// Of values that are in their bins already, and whose extremes lie within those of the
  /// Percentiles that they will be added to.
  Percentiles(std::vector<std::uint64_t> bins, Wide sum);

  void add(std::uint64_t value);
  void add(const Percentiles& others);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  // These need at least one value.
  [[nodiscard]] std::uint64_t min() const { return min_; }
  [[nodiscard]] std::uint64_t max() const { return max_; }
  [[nodiscard]] std::uint64_t mean() const { return static_cast<std::uint64_t>(sum_ / count_); }
  /// The least value that `percent` of all do not exceed.
  [[nodiscard]] std::uint64_t at(unsigned percent) const;
  /// In ranges that double.
  [[nodiscard]] Histogram histogram() const;

 private:
  [[nodiscard]] static std::uint64_t highest_in(std::size_t bin);

  std::vector<std::uint64_t> counts_;
  std::uint64_t count_ = 0;
  std::uint64_t min_ = UINT64_MAX;
  std::uint64_t max_ = 0;
  Wide sum_ = 0;
};

using script::duration_text;

}  // namespace trace::summary
