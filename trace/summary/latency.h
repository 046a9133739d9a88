#pragma once
#include <cstdint>
#include <functional>
#include <map>

#include "trace/summary/histogram.h"
#include "trace/summary/saved_event.h"

namespace trace::summary {

/// Sums up the durations of events.
class Latency final : public model::Consumer {
 public:
  using Slowest = std::multimap<std::uint64_t, SavedEvent, std::greater<>>;

  /// It keeps so many of the slowest events.
  explicit Latency(std::size_t slowest) : kept_(slowest) {}

  void sample(const model::Event& event) override;
  /// Adds durations that were counted elsewhere.
  void add(const Percentiles& others) { percentiles_.add(others); }

  [[nodiscard]] const Percentiles& percentiles() const { return percentiles_; }
  [[nodiscard]] const Slowest& slowest() const { return slowest_; }
  /// The events that had no duration.
  [[nodiscard]] std::uint64_t unpaired() const { return unpaired_; }

 private:
  std::size_t kept_;
  std::uint64_t unpaired_ = 0;
  Percentiles percentiles_;
  Slowest slowest_;
};

}  // namespace trace::summary
