#pragma once
#include <poll.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "trace/data/metadata.h"
#include "trace/record/accounts.h"
#include "trace/record/cpu_watch.h"
#include "trace/record/event_set.h"
#include "trace/record/kernel_log.h"
#include "trace/record/perf_samples.h"
#include "trace/record/plan.h"
#include "trace/record/record_source.h"
#include "trace/record/signals.h"
#include "trace/record/synthesize.h"
#include "trace/record/task_watch.h"
#include "trace/record/workload.h"

namespace trace::record {

/// What a Capture hands its records to: a file, a profile, a live command.
class Receiver {
 public:
  Receiver() = default;
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  virtual ~Receiver() = default;

  /// Whole records, valid during the call. They ascend in time within one call only.
  virtual void take(std::string_view records) = 0;
  /// Events are being taken, and the command has begun.
  virtual void started() {}
  /// Whether the rings are to be drained in this round. `is_requested` says that SIGUSR2 came.
  [[nodiscard]] virtual bool wants_drain(bool /*is_requested*/) const { return true; }
  /// Every ring has been drained once more.
  virtual void end_round(bool is_requested) = 0;
  /// Whether it wants no more, which ends the capture.
  [[nodiscard]] virtual bool is_done() const { return false; }
  /// All records have been taken. It may add to the accounts.
  virtual void finish(Accounts& accounts) = 0;
};

/// The one loop that takes records from the running kernel:
///
///     the tracker (threads and maps) --+
///     perf events ---------------------+--> rounds of draining --> Receiver
///     any other RecordSource ----------+
///
/// From construction on, SIGINT, SIGTERM and SIGHUP end the capture instead of the process. Once
/// one of them has come or the duration is over, a write that nobody reads fails; see Signals.
class Capture {
 public:
  /// Opens the events, but takes no samples yet. Throws if anything cannot be had.
  explicit Capture(const CaptureOptions& options) : Capture(options, make_plan(options)) {}
  /// The same, with a plan that the caller has adjusted. It needs no event but its tracker.
  Capture(CaptureOptions options, Plan plan);

  /// Drives another source too, and makes its checks. Call it before begin(); `source` must live
  /// until end() has returned.
  void add_source(RecordSource& source);

  [[nodiscard]] const CaptureOptions& options() const { return options_; }
  [[nodiscard]] const data::Metadata& metadata() const { return metadata_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const EventSet& events() const { return events_; }
  [[nodiscard]] PerfSamples& samples() { return samples_; }
  /// The process of the command, which waits for begin(); -1 if there is none.
  [[nodiscard]] pid_t command() const { return workload_ ? workload_->pid() : -1; }
  /// Where the capture differs from what was asked.
  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return plan_.warnings; }
  /// What it is known not to see. The accounts will have only what is found later.
  [[nodiscard]] const std::vector<base::Diagnostic>& blind_spots() const { return blind_spots_; }

  /// Does all of the next three. A round lasts for `interval`, or less if a ring is filling.
  Accounts run(Receiver& receiver, std::chrono::milliseconds interval);

  /// Describes the target, turns the events on, and lets the command begin.
  void begin(Receiver& receiver);
  /// Waits at most `timeout`, and drains. False if it is time for end(): a signal came, the
  /// duration is over, the command or the traced tasks have ended, or the receiver is done.
  [[nodiscard]] bool round(Receiver& receiver, std::chrono::milliseconds timeout);
  /// Turns the events off, drains them, and counts what was lost.
  Accounts end(Receiver& receiver);

  /// Hands over the kernel's maps, and the threads and maps of the target as it is now.
  void describe(const Sink& sink);
  /// Empties each ring once.
  void drain(const Sink& sink);

  /// Gives signals their usual effect again, ends the command if it still runs, and returns its
  /// exit status; 0 if there is none.
  int finish_command();

 private:
  using Clock = std::chrono::steady_clock;

  enum class Wake {
    records,  // A ring is filling, or the time is up.
    request,  // SIGUSR2
    end,
  };

  void raise_priority() const;
  void watch_named_tasks();
  void enable_sources();
  Wake wait(std::chrono::milliseconds timeout);
  [[nodiscard]] bool poll_once(std::chrono::milliseconds timeout);
  void track(std::string_view records, const Sink& sink);
  [[nodiscard]] EventKinds kinds() const;
  [[nodiscard]] Checks check_sources() const;
  void check_tasks(const Accounts& accounts, Checks& checks) const;
  [[nodiscard]] std::vector<base::Diagnostic> unsaid(std::vector<base::Diagnostic> found) const;

  CaptureOptions options_;
  Plan plan_;
  std::optional<Workload> workload_;  // Forked first, so that it inherits nothing of the rest.
  std::optional<Signals> signals_;
  EventSet events_;
  data::Metadata metadata_;
  PerfSamples samples_{plan_, events_};
  TaskWatch tasks_{plan_.tracker().attr};
  CpuWatch cpus_{events_, options_.target};
  KernelMaps kernel_maps_;
  std::optional<KernelLog> kernel_log_;  // Set once probes are on.
  std::vector<RecordSource*> sources_;
  std::vector<base::Diagnostic> blind_spots_;

  std::vector<int> wakers_;                // The descriptors of the rings.
  std::vector<int> named_tasks_;           // A tracker's descriptor for each that has not ended.
  std::vector<base::Fd> named_processes_;  // A pidfd for each that has not ended.
  std::vector<pollfd> polled_;
  std::set<pid_t> processes_;  // Of a target that is not the whole system.
  bool has_begun_ = false;
  std::optional<Clock::time_point> enable_at_;
  Clock::time_point next_cpu_check_;
  Clock::time_point next_module_check_;
};

}  // namespace trace::record
