#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trace/analysis/schedule.h"

namespace trace::analysis {

/// What CPUs and tasks did over time.
class Timeline final : public Schedule {
 public:
  /// An idle state or a frequency in kHz, which a CPU had for a while.
  struct Level {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint32_t value = 0;
  };
  using Levels = std::map<std::int32_t, std::vector<Level>>;  // By CPU.

  /// `session` must outlive this.
  explicit Timeline(model::Session& session) : Schedule(session, "'ktrace timechart record'") {}

  void begin() override;
  void end() override;

  /// Shows the `task_count` tasks that ran longest.
  [[nodiscard]] std::string svg(std::size_t width, std::size_t task_count) const;
  [[nodiscard]] std::string json() const;

 private:
  void run_ended(const Run& run) override;
  void change(Levels& levels, const Hit& hit);
  void note_time(std::uint64_t time);

  std::vector<Run> runs_;
  Levels idle_states_;
  Levels frequencies_;
  std::uint64_t first_ = UINT64_MAX;
  std::uint64_t last_ = 0;
};

}  // namespace trace::analysis
