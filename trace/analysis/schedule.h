#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "trace/analysis/analysis.h"

namespace trace::analysis {

/// One stretch in which a task had a CPU. A time of 0 is unknown.
struct Run {
  std::int32_t cpu = 0;
  std::int32_t tid = 0;
  const std::string* comm = nullptr;
  std::uint64_t left_at = 0;   // When its previous run ended.
  std::uint64_t ready_at = 0;  // When it was woken, or preempted.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  char state = 'R';  // In which it left the CPU.
  std::optional<data::Stamp> waker;

  /// Nothing where an end of the span is unknown.
  [[nodiscard]] std::optional<std::uint64_t> wait() const { return span(left_at, start); }
  [[nodiscard]] std::optional<std::uint64_t> delay() const { return span(ready_at, start); }
  [[nodiscard]] std::optional<std::uint64_t> length() const { return span(start, end); }

 private:
  static std::optional<std::uint64_t> span(std::uint64_t from, std::uint64_t to) {
    return from != 0 && to != 0 ? std::optional(elapsed(from, to)) : std::nullopt;
  }
};

/// Follows the scheduler's events, and tells of each run. Task 0 is the idle task of any CPU.
class Schedule : public Analysis {
 public:
  using Analysis::Analysis;

  void begin() override;
  /// What was going on may have ended unseen, so it is forgotten rather than measured wrongly.
  void lost(const model::Loss& loss) override;
  /// Ends the runs that are still going at the time of the last event.
  void end() override;

 protected:
  /// Its end is not known yet.
  virtual void run_started(const Run& /*run*/) {}
  virtual void run_ended(const Run& /*run*/) {}

 private:
  void wake(const Hit& hit);
  void switch_tasks(const Hit& hit);

  std::unordered_map<std::int32_t, Run> waiting_;  // By task: what is known of its next run.
  std::map<std::int32_t, Run> running_;            // By CPU.
  std::uint64_t now_ = 0;
};

}  // namespace trace::analysis
