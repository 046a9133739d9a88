#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "trace/record/event_list.h"
#include "trace/record/perf_event.h"
#include "trace/record/ring.h"

namespace trace::record {

/// A plan's events, open on every CPU and thread of a target and joined to rings.
class EventSet {
 public:
  /// One event on one CPU and thread.
  struct Instance {
    base::Fd fd;
    std::uint64_t id = 0;
    std::size_t event = 0;  // Its index in the plan.
    pid_t thread = -1;
    int cpu = 0;
  };

  /// `command` is the process of the target's command, which has not begun. `events` must outlive
  /// the set.
  EventSet(const std::vector<Event>& events, const CaptureOptions& options, pid_t command);

  [[nodiscard]] const std::vector<Instance>& instances() const { return instances_; }
  /// For each event.
  [[nodiscard]] std::vector<std::vector<std::uint64_t>> ids() const;
  [[nodiscard]] std::uint64_t ring_size() const;
  [[nodiscard]] bool is_tracker(const Instance& instance) const {
    return instance.event + 1 == events_.size();
  }
  [[nodiscard]] Reading read(const Instance& instance) const {
    return read_event(instance.fd.get(), events_[instance.event].attr);
  }
  [[nodiscard]] std::span<Ring> sample_rings() { return sample_rings_; }
  [[nodiscard]] std::span<Ring> tracker_rings() { return tracker_rings_; }
  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return warnings_; }

  /// These leave alone what the command's exec turns on. An event is on, everywhere, for as long as
  /// any that comes after it in the plan.
  void enable_tracker();
  void enable_samples();
  void disable();

 private:
  void make_rings(const CaptureOptions& options);
  void attach_to_tasks(const Target& target);
  void attach(pid_t thread, std::vector<Instance>& opened) const;
  bool attach_on(const Ring& ring, std::size_t first, std::size_t end, pid_t thread,
                 std::vector<Instance>& opened) const;
  void enable(bool tracker);

  const std::vector<Event>& events_;
  bool is_system_wide_;
  std::vector<base::Fd> cgroups_;  // For each event.
  std::vector<Ring> sample_rings_;
  std::vector<Ring> tracker_rings_;
  std::vector<Instance> instances_;
  std::vector<base::Diagnostic> warnings_;
};

}  // namespace trace::record
