#pragma once
#include <poll.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "trace/data/metadata.h"
#include "trace/record/event_set.h"
#include "trace/record/plan.h"
#include "trace/record/signals.h"
#include "trace/record/synthesize.h"
#include "trace/record/workload.h"

namespace trace::record {

/// What became of a capture's events.
struct Accounts {
  struct Tally {
    std::uint64_t count = 0;  // As the kernel counted it.
    std::uint64_t lost = 0;
    std::uint64_t missed = 0;
  };

  std::uint64_t samples = 0;
  std::uint64_t lost = 0;          // Samples for which a ring had no room.
  std::uint64_t missed = 0;        // Hits of kprobes, by anyone, that the kernel passed over.
  std::vector<Tally> by_event;     // In the order of the plan.
  bool overwritten = false;        // A flight recorder dropped older samples.
  std::uint64_t better_pages = 0;  // A size of ring that might have lost none; 0 if none would.
  std::vector<base::Diagnostic> warnings;  // Misses, throttling and CPUs that were not covered.
};

/// A stream of records from the running kernel, for whoever wants to store or to show them:
///
///     Capture capture(options);
///     capture.describe(sink);
///     capture.start();
///     while (capture.wait(interval) != Wake::end) capture.drain(sink);
///     const Accounts accounts = capture.stop(sink);
///     return capture.finish_command();
///
/// From construction on, SIGINT, SIGTERM and SIGHUP end the capture instead of the process.
class Capture {
 public:
  enum class Wake {
    records,  // A ring is filling, or the time is up.
    request,  // SIGUSR2
    end,      // A signal came, or the command or the traced tasks have ended.
  };

  /// Opens the events, but takes no samples yet. Throws if anything cannot be had.
  explicit Capture(const CaptureOptions& options) : Capture(options, make_plan(options)) {}
  /// The same, with a plan that the caller has adjusted.
  Capture(CaptureOptions options, Plan plan);

  [[nodiscard]] const CaptureOptions& options() const { return options_; }
  [[nodiscard]] const data::Metadata& metadata() const { return metadata_; }
  /// Where the capture differs from what was asked.
  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return plan_.warnings; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const EventSet& events() const { return events_; }
  /// All samples that a CPU's ring has lost, told of or not. It costs a call for each descriptor.
  [[nodiscard]] std::uint64_t lost_on(int cpu) const;

  /// Hands over the kernel's maps, and the threads and maps of the target as it is now.
  void describe(const Sink& sink);
  /// Turns the events on and lets the command begin.
  void start();
  Wake wait(std::chrono::milliseconds timeout);
  /// Empties each ring once. Records ascend in time within a ring only.
  void drain(const Sink& sink);
  /// Says that the LOST records so far have gone elsewhere than those that stop() will make.
  void forget_reported_losses();
  /// Turns the events off, drains them, and hands over a LOST_SAMPLES for all that each has lost.
  Accounts stop(const Sink& sink);

  /// Gives signals their usual effect again, ends the command if it still runs, and returns its
  /// exit status; 0 if there is none.
  int finish_command();

 private:
  using Clock = std::chrono::steady_clock;

  /// Samples that a CPU's LOST records have told of.
  struct Reported {
    std::uint64_t total = 0;
    std::uint64_t forgotten = 0;
  };

  void raise_priority();
  void count(std::string_view records, int cpu);
  void track(std::string_view records, const Sink& sink);
  [[nodiscard]] bool tasks_have_ended();
  void notice_new_cpus();
  void notice_dead_cpus();
  void settle_losses(const Sink& sink);
  void settle_misses();
  [[nodiscard]] std::map<tracefs::EventName, tracefs::Counts> probe_counts() const;

  CaptureOptions options_;
  Plan plan_;
  std::optional<Workload> workload_;  // Forked first, so that it inherits nothing of the rest.
  std::optional<Signals> signals_;
  EventSet events_;
  data::Metadata metadata_;

  std::vector<pollfd> polled_;  // The signals, the rings, and then a tracker for each task.
  std::size_t first_task_ = 0;
  std::optional<Clock::time_point> enable_at_;
  Clock::time_point next_cpu_check_;
  Clock::time_point next_module_check_;
  KernelMaps kernel_maps_;
  bool started_ = false;

  std::set<pid_t> processes_;  // Of a target that is not the whole system.
  std::set<int> uncovered_cpus_;
  std::map<int, Reported> reported_;
  std::map<tracefs::EventName, tracefs::Counts> counts_at_start_;
  std::uint64_t latest_time_ = 0;
  std::uint64_t throttles_ = 0;
  Accounts accounts_;
};

}  // namespace trace::record
