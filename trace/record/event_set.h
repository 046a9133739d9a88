#pragma once
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "trace/record/event_list.h"
#include "trace/record/perf_event.h"
#include "trace/record/ring.h"
#include "trace/record/uprobe_guard.h"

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
  /// Of a ring of samples, in bytes; 0 if there is none.
  [[nodiscard]] std::uint64_t ring_size() const;
  /// Whether the limit on locked memory made the rings smaller than they would have been.
  [[nodiscard]] bool rings_were_shrunk() const { return rings_were_shrunk_; }
  /// False for a CPU that was not chosen, or was offline when events for all of it were opened.
  [[nodiscard]] bool covers(int cpu) const { return covered_.contains(cpu); }
  [[nodiscard]] std::uint64_t lost_by_tracker() const;
  [[nodiscard]] bool is_tracker(const Instance& instance) const {
    return events_[instance.event].is_tracker;
  }
  [[nodiscard]] Reading read(const Instance& instance) const {
    return read_event(instance.fd.get(), events_[instance.event].attr);
  }
  [[nodiscard]] std::span<Ring> sample_rings() { return sample_rings_; }
  [[nodiscard]] const Ring& sample_ring_of(int cpu) const;
  [[nodiscard]] std::span<Ring> tracker_rings() { return tracker_rings_; }
  /// The threads and CPUs that are not covered.
  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return warnings_; }

  /// These leave alone what the command's exec turns on. An event is on, everywhere, for as long as
  /// any that comes after it in the plan.
  void enable_tracker() { enable(Role::tracker); }
  void enable_samples() { enable(Role::samples); }
  void disable_samples() { disable(Role::samples); }
  void disable_tracker() { disable(Role::tracker); }

 private:
  enum class Role { samples, tracker };

  /// The CPUs on which an event could not be opened, and the first such error.
  struct Refusal {
    base::Error error;
    std::set<int> cpus;
  };

  [[nodiscard]] Role role_of(std::size_t event) const {
    return events_[event].is_tracker ? Role::tracker : Role::samples;
  }
  void make_rings(const CaptureOptions& options);
  void attach_to_tasks(const Target& target);
  void attach(pid_t thread);
  void keep_counts_apart(pid_t thread);
  bool attach_on(const Ring& ring, Role role, pid_t thread);
  void judge_refusals();
  void enable(Role role);
  void disable(Role role);

  const std::vector<Event>& events_;
  bool is_system_wide_;
  UprobeGuard uprobe_guard_;
  std::vector<base::Fd> cgroups_;  // For each event.
  std::vector<base::Fd> uninherited_;
  std::vector<Ring> sample_rings_;
  std::vector<Ring> tracker_rings_;
  bool rings_were_shrunk_ = false;
  std::set<int> covered_;
  std::vector<Instance> instances_;
  std::map<std::size_t, Refusal> refusals_;  // By event.
  std::vector<base::Diagnostic> warnings_;
};

}  // namespace trace::record
