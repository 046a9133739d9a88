#pragma once
#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "trace/record/event_list.h"

namespace trace::record {

/// Keeps the breakpoints of uprobes in all the tasks that inherit their events.
///
/// The kernel leaves a breakpoint in a process for as long as some event was made for one of its
/// threads. But when it switches between two tasks that have inherited the same events, it saves
/// time by letting them trade their sets. A task that then exits closes the events that were made
/// for the other, which loses its breakpoints for good. There are two cures:
///
/// - An inherited event with PERF_SAMPLE_READ forbids the trade. Kernels before 6.12 refuse one.
/// - An event for a whole CPU, even a disabled one, keeps the breakpoint in every process. Those
///   that are not traced then take the trap too, though they make no samples.
class UprobeGuard {
 public:
  explicit UprobeGuard(const std::vector<Event>& events);

  /// Call it for each thread, before the thread's events are opened.
  void protect(pid_t thread);
  /// Set if neither cure could be had.
  [[nodiscard]] const std::optional<base::Diagnostic>& warning() const { return warning_; }

 private:
  void keep_everywhere(const Event& uprobe);

  bool forbids_trades_ = false;
  std::vector<base::Fd> held_;
  std::optional<base::Diagnostic> warning_;
};

}  // namespace trace::record
