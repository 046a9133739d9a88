#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/summary/histogram.h"
#include "trace/summary/key.h"

namespace trace::summary {

struct HistOptions {
  std::vector<std::string> keys;
  std::optional<std::string> sum;
  std::optional<std::string> distribution;
  std::uint64_t step = 0;  // As in Histogram.
  std::uint64_t max_rows = 100'000;
};

struct HistRow {
  Label label;
  std::uint64_t count = 0;
  Wide sum = 0;
  Histogram histogram;
};

/// The events of one stretch of time.
struct HistTable {
  std::vector<HistRow> rows;   // The largest sum first, and then the largest count.
  std::uint64_t overflow = 0;  // Events for which no row had room.
  std::uint64_t lost = 0;
};

/// Counts events by key.
class Hist final : public model::Consumer {
 public:
  /// Where an event is counted: its row, and a value in its range of the distribution.
  struct Cell {
    std::string key;
    Label label;
    std::optional<Wide> value;
    bool has_sum = false;  // False if the value to add up could not be read.
  };

  /// Throws for a name that is unknown or unfit. `session` must have begun, and must outlive this.
  Hist(model::Session& session, HistOptions options);

  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override { lost_ += loss.count; }

  [[nodiscard]] Cell cell_of(const model::Event& event);
  /// Adds events that were counted elsewhere.
  void add(const Cell& cell, std::uint64_t count, Wide sum);

  /// Hands over all that has been counted since the last call.
  [[nodiscard]] HistTable take_table();

  [[nodiscard]] const HistOptions& options() const { return options_; }
  [[nodiscard]] const Key& key() const { return key_; }
  [[nodiscard]] bool distributes_durations() const;
  /// These two are about all tables so far.
  [[nodiscard]] std::uint64_t events() const { return events_; }
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const;

 private:
  [[nodiscard]] bool has_memory() const;
  template <typename MakeLabel>
  HistRow* row_for(const std::string& key, const MakeLabel& make_label);
  void add_to(HistRow* row, std::optional<Wide> value, std::optional<Wide> sum,
              std::uint64_t count);

  HistOptions options_;
  Key key_;
  std::optional<model::Column> sum_;
  std::optional<model::Column> distribution_;
  std::string key_bytes_;
  std::unordered_map<std::string, HistRow> rows_;
  std::size_t memory_ = 0;
  std::uint64_t overflow_ = 0;  // Of this table, like the rows and the losses.
  std::uint64_t lost_ = 0;
  std::uint64_t all_overflow_ = 0;
  std::uint64_t events_ = 0;
  std::uint64_t faults_ = 0;
};

}  // namespace trace::summary
