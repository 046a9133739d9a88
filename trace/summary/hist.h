#pragma once
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/format/output.h"
#include "trace/summary/histogram.h"
#include "trace/summary/key.h"

namespace trace::summary {

struct HistOptions {
  std::vector<std::string> keys;
  std::optional<std::string> sum;
  std::optional<std::string> distribution;
  std::uint64_t step = 0;  // As in Histogram.
  std::optional<std::chrono::milliseconds> interval;
  std::uint64_t top = UINT64_MAX;
  std::uint64_t max_rows = 100'000;
  bool json = false;
};

/// Counts events by key, and prints a table at the end and after each interval.
class Hist final : public model::Consumer {
 public:
  /// Throws for a name that is unknown or unfit. `session` must have begun; it and `out` must
  /// outlive this.
  Hist(model::Session& session, HistOptions options, format::Output& out);

  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override { lost_ += loss.count; }
  void pause() override;
  void end() override { print(); }

  [[nodiscard]] std::uint64_t events() const { return events_; }
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Row {
    std::vector<std::string> cells;  // For JSON, the one object.
    std::vector<std::string> frames;
    std::uint64_t count = 0;
    Wide sum = 0;
    Histogram histogram;
  };

  Row* row_for(const model::Event& event);
  std::optional<Wide> number(const std::optional<model::Column>& column, const model::Event& event);
  [[nodiscard]] std::vector<const Row*> ranked() const;
  void print();
  void print_text();
  void print_json();

  HistOptions options_;
  format::Output& out_;
  Key key_;
  std::optional<model::Column> sum_;
  std::optional<model::Column> distribution_;
  std::string key_bytes_;
  std::unordered_map<std::string, Row> rows_;
  std::size_t memory_ = 0;
  std::uint64_t overflow_ = 0;  // Of this interval, like the rows and the losses.
  std::uint64_t lost_ = 0;
  std::uint64_t all_overflow_ = 0;
  std::uint64_t events_ = 0;
  std::uint64_t faults_ = 0;
  std::uint64_t tables_ = 0;
  std::optional<Clock::time_point> next_table_;
};

}  // namespace trace::summary
