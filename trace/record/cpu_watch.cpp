#include "trace/record/cpu_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "trace/record/system.h"

namespace trace::record {

void CpuWatch::look_for_new() {
  for (const int cpu : online_cpus()) {
    const bool is_wanted = target_.cpus.empty() || std::ranges::count(target_.cpus, cpu) != 0;
    if (is_wanted && !events_.covers(cpu)) uncovered_.insert(cpu);
  }
}

/// A CPU that goes offline drops its own events for good, and their time stands still.
void CpuWatch::look_for_stopped() {
  constexpr std::chrono::milliseconds kLongestTick{20};
  if (!target_.is_system_wide()) return;
  for (const EventSet::Instance& instance : events_.instances()) {
    if (!events_.is_tracker(instance) || !events_.covers(instance.cpu)) continue;
    const std::uint64_t before = events_.read(instance).time_enabled;
    if (events_.read(instance).time_enabled != before) continue;
    std::this_thread::sleep_for(kLongestTick);  // Some clocks move only with the timer's tick.
    if (events_.read(instance).time_enabled == before) uncovered_.insert(instance.cpu);
  }
}

std::vector<base::Diagnostic> CpuWatch::warnings() const {
  std::vector<base::Diagnostic> warnings;
  warnings.reserve(uncovered_.size());
  for (const int cpu : uncovered_) {
    warnings.push_back(
        {.message = fmt::format("CPU {} was offline for a time, and is not covered since", cpu),
         .hint = "start again to cover the CPUs that are online now"});
  }
  return warnings;
}

}  // namespace trace::record
