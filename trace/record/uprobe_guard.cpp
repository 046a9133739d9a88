#include "trace/record/uprobe_guard.h"

#include <cerrno>

#include "trace/record/perf_event.h"
#include "trace/record/system.h"

namespace trace::record {
namespace {

perf_event_attr untradable_attr() {
  perf_event_attr attr = dummy_attr();
  attr.inherit = 1;
  attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
  return attr;
}

}  // namespace

UprobeGuard::UprobeGuard(const std::vector<Event>& events) {
  for (const Event& event : events) {
    if (event.kind != EventKind::uprobe || event.attr.inherit == 0) continue;
    forbids_trades_ = try_event(untradable_attr()) == 0;
    if (forbids_trades_) return;
    keep_everywhere(event);
  }
}

void UprobeGuard::protect(pid_t thread) {
  if (!forbids_trades_) return;
  const Placement placement{.thread = thread};
  base::Fd guard = open_event(untradable_attr(), placement);
  if (!guard && errno != ESRCH) {
    throw open_error(errno, "a perf event", untradable_attr(), placement);
  }
  held_.push_back(std::move(guard));
}

void UprobeGuard::keep_everywhere(const Event& uprobe) {
  base::allow_many_files();
  perf_event_attr attr = dummy_attr();
  attr.type = uprobe.attr.type;
  attr.config = uprobe.attr.config;
  held_.push_back(open_event(attr, {.thread = -1, .cpu = online_cpus().front()}));
  if (held_.back()) return;
  warning_ = {.message = "on this kernel, a process may lose its uprobes when a sibling exits",
              .hint = "run as root or with CAP_PERFMON, which lets them be kept"};
}

}  // namespace trace::record
