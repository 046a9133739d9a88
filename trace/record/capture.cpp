#include "trace/record/capture.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "trace/record/bpf_programs.h"
#include "trace/record/features.h"
#include "trace/record/system.h"

namespace trace::record {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kCpuCheckInterval = 1s;
/// Less than the round of a live stream.
constexpr std::chrono::milliseconds kModuleCheckInterval = 15ms;

std::optional<Workload> fork_workload(const CaptureOptions& options) {
  if (options.target.command.empty()) return std::nullopt;
  Workload::Streams streams = Workload::Streams::inherited;
  if (options.command_output_to_stderr) streams = Workload::Streams::output_to_stderr;
  if (options.is_command_muted) streams = Workload::Streams::muted;
  return std::make_optional<Workload>(options.target.command, streams);
}

Sink sink_of(Receiver& receiver) {
  return [&receiver](std::string_view records) { receiver.take(records); };
}

/// The kernel hands these to the events of the task that they are about, as well as to those of
/// the task that runs. Recent kernels sample only for the latter.
bool reaches_two_tasks(const Event& event) {
  if (!event.tracepoint || event.tracepoint->group != "sched") return false;
  const std::string& name = event.tracepoint->name;
  return name == "sched_waking" || name.starts_with("sched_wakeup") ||
         (name.starts_with("sched_stat_") && name != "sched_stat_runtime");
}

/// The kernel takes a task's events away early in its exit, before it frees the task's memory and
/// closes its files. Where sched_process_exit stands in that order differs between kernels. A task
/// is always freed later, in whichever task an interrupt finds, so a hit of that proves nothing.
bool comes_too_late(const Event& event, bool has_fired) {
  return event.name.starts_with("sched:sched_process_free") ||
         (event.name.starts_with("sched:sched_process_exit") && !has_fired);
}

bool has_exited(const base::Fd& process) {
  pollfd asked{process.get(), POLLIN};
  return ::poll(&asked, 1, 0) > 0;
}

}  // namespace

Capture::Capture(CaptureOptions options, Plan plan)
    : options_(std::move(options)),
      plan_(std::move(plan)),
      workload_(fork_workload(options_)),
      signals_(std::in_place),
      events_(plan_.events, options_, command()),
      metadata_(describe_plan(plan_, events_.ids())),
      blind_spots_(events_.warnings()) {
  if (options_.target.is_system_wide() && !proc_is_ours()) {
    plan_.warnings.push_back({.message = "/proc is of another PID namespace, so tasks that already "
                                         "run will have no names",
                              .hint = "mount it anew, as 'unshare --mount-proc' does"});
  }
  raise_priority();
  for (const Ring& ring : events_.tracker_rings()) wakers_.push_back(ring.fd());
  add_source(samples_);
  if (options_.target.names_tasks()) watch_named_tasks();
  // From now on no change of threads or maps escapes both describe() and the tracker.
  events_.enable_tracker();
}

void Capture::add_source(RecordSource& source) {
  sources_.push_back(&source);
  std::ranges::copy(source.descriptors(), std::back_inserter(wakers_));
  std::ranges::move(unsaid(check_sources().warnings), std::back_inserter(blind_spots_));
}

/// A reader that waits behind the tasks it traces loses their events. It needs little time.
void Capture::raise_priority() const {
  constexpr int kNiceness = -10;
  if (!options_.realtime_priority) {
    // It fails without privilege, and a niceness that the user chose stays.
    if (::getpriority(PRIO_PROCESS, 0) == 0) ::setpriority(PRIO_PROCESS, 0, kNiceness);
    return;
  }
  const sched_param parameters{.sched_priority = *options_.realtime_priority};
  if (::sched_setscheduler(0, SCHED_FIFO, &parameters) != 0) {
    throw base::system_error(errno, "cannot set the real-time priority",
                             "it needs root or CAP_SYS_NICE, and a cgroup with real-time budget");
  }
}

/// An event hangs up once its thread and all that inherited from it have exited. It also does at a
/// privileged exec, which other sources see through, so the processes themselves are watched too.
void Capture::watch_named_tasks() {
  for (const pid_t task : options_.target.processes) {
    const long handle = ::syscall(SYS_pidfd_open, process_of(task).value_or(task), 0);
    if (handle >= 0) named_processes_.emplace_back(static_cast<int>(handle));
  }
  std::set<pid_t> threads;
  for (const EventSet::Instance& instance : events_.instances()) {
    if (!events_.is_tracker(instance) || !threads.insert(instance.thread).second) continue;
    named_tasks_.push_back(instance.fd.get());
    if (const auto process = process_of(instance.thread)) processes_.insert(*process);
  }
}

Accounts Capture::run(Receiver& receiver, std::chrono::milliseconds interval) {
  begin(receiver);
  while (round(receiver, interval)) {
  }
  return end(receiver);
}

void Capture::begin(Receiver& receiver) {
  // Names of tasks take long to gather on a large machine, but the rings are not filling yet.
  describe(sink_of(receiver));
  if (options_.delay > 0ms) {
    enable_at_ = Clock::now() + options_.delay;
  } else {
    enable_sources();
  }
  if (workload_) workload_->start();
  has_begun_ = true;
  if (options_.duration) Signals::end_after(*options_.duration);
  receiver.started();
}

bool Capture::round(Receiver& receiver, std::chrono::milliseconds timeout) {
  if (receiver.is_done()) return false;
  const Wake wake = wait(timeout);
  if (wake == Wake::end) return false;
  if (receiver.wants_drain(wake == Wake::request)) {
    drain(sink_of(receiver));
    receiver.end_round(wake == Wake::request);
  }
  return true;
}

Accounts Capture::end(Receiver& receiver) {
  for (RecordSource* source : sources_) source->disable();
  cpus_.look_for_stopped();
  events_.disable_tracker();  // Last, so that every sample's thread is known.
  cpus_.look_for_new();

  const Sink sink = sink_of(receiver);
  next_module_check_ = {};
  drain(sink);
  tasks_.end_round();  // No more records will come, so the last exits can be judged.

  Accounts accounts;
  accounts.by_event.resize(plan_.events.size());
  for (RecordSource* source : sources_) source->settle(accounts, sink);
  // Made again, as a switch may have been turned meanwhile.
  Checks checks = check_sources();
  check_tasks(accounts, checks);
  if (kernel_log_) kernel_log_->check(checks);
  accounts.checked = checks.summary();
  std::ranges::move(unsaid(std::move(checks.warnings)), std::back_inserter(accounts.warnings));
  std::ranges::move(cpus_.warnings(), std::back_inserter(accounts.warnings));
  receiver.finish(accounts);
  Signals::stop_interrupting();
  return accounts;
}

int Capture::finish_command() {
  signals_.reset();
  return workload_ ? workload_->finish() : 0;
}

void Capture::enable_sources() {
  if (kinds().kprobes || kinds().uprobes) kernel_log_.emplace();
  for (RecordSource* source : sources_) source->enable();
}

Capture::Wake Capture::wait(std::chrono::milliseconds timeout) {
  if (Signals::end_is_pending()) return Wake::end;
  if (enable_at_) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*enable_at_ - Clock::now());
    timeout = std::clamp(left, 0ms, timeout);
  }
  const bool has_signals = poll_once(timeout);
  const Clock::time_point now = Clock::now();
  if (enable_at_ && now >= *enable_at_) {
    enable_at_.reset();
    enable_sources();
  }
  if (now >= next_cpu_check_) {
    next_cpu_check_ = now + kCpuCheckInterval;
    cpus_.look_for_new();
  }
  while (const std::optional<int> signal = has_signals ? signals_->take() : std::nullopt) {
    if (signal == SIGUSR2) return Wake::request;
    if (signal != SIGCHLD || (workload_ && workload_->has_ended())) return Wake::end;
  }
  const bool tasks_have_ended = options_.target.names_tasks() && named_tasks_.empty() &&
                                named_processes_.empty() && !workload_;
  return tasks_have_ended || Signals::end_is_pending() ? Wake::end : Wake::records;
}

/// Forgets the named tasks that have ended, and says whether a signal has arrived.
bool Capture::poll_once(std::chrono::milliseconds timeout) {
  polled_ = {{signals_->fd(), POLLIN}};
  // A flight recorder's rings are meant to fill.
  if (!options_.buffering.overwrite) {
    for (const int ring : wakers_) polled_.push_back({ring, POLLIN});
  }
  for (const base::Fd& process : named_processes_) polled_.push_back({process.get(), POLLIN});
  const std::size_t first_task = polled_.size();
  for (const int task : named_tasks_) polled_.push_back({task, POLLIN});
  if (::poll(polled_.data(), polled_.size(), static_cast<int>(timeout.count())) < 0 &&
      errno != EINTR) {
    throw base::system_error(errno, "cannot wait for events");
  }
  std::erase_if(named_processes_, has_exited);
  named_tasks_.clear();
  for (const pollfd& task : std::span(polled_).subspan(first_task)) {
    if ((task.revents & POLLHUP) == 0) named_tasks_.push_back(task.fd);
  }
  return polled_.front().revents != 0;
}

void Capture::describe(const Sink& sink) {
  const Target& target = options_.target;
  sink(kernel_maps_.all());
  if (plan_.tracker().attr.ksymbol != 0) sink(synthesize_bpf_programs());
  if (plan_.tracker().attr.comm == 0) return;  // Nobody wants threads or their maps.
  if (workload_ && !has_begun_ && !target.is_system_wide() && !target.names_tasks()) {
    processes_.insert(workload_->pid());
    sink(synthesize_comm(workload_->pid(), workload_->pid(), "ktrace-exec"));
    return;
  }
  if (!proc_is_ours()) return;
  const std::vector<pid_t> processes =
      target.is_system_wide() ? all_processes() : std::vector(processes_.begin(), processes_.end());
  for (const pid_t process : processes) {
    const std::string records = synthesize_process(process, options_.sampling.addresses);
    if (!has_begun_) tasks_.see(records);
    sink(records);
  }
}

void Capture::drain(const Sink& sink) {
  if (const Clock::time_point now = Clock::now(); now >= next_module_check_) {
    next_module_check_ = now + kModuleCheckInterval;
    sink(kernel_maps_.new_modules());
  }
  bool names_overwritten = false;
  for (Ring& ring : events_.tracker_rings()) {
    ring.drain([&](std::string_view records) { track(records, sink); });
    names_overwritten |= ring.has_overwritten();
  }
  tasks_.end_round();
  for (RecordSource* source : sources_) source->drain(sink);
  if (names_overwritten) describe(sink);
}

/// Passes on all but LOST, which readers would take for lost samples.
void Capture::track(std::string_view records, const Sink& sink) {
  constexpr std::size_t kForkedProcessOffset = 8;
  constexpr std::size_t kProcessesPerSweep = 4096;
  std::string kept;
  for (const char* at = records.begin(); at != records.end(); at += header_at(at).size) {
    const perf_event_header header = header_at(at);
    if (header.type != PERF_RECORD_LOST) kept.append(at, header.size);
    if (header.type != PERF_RECORD_FORK || options_.target.is_system_wide()) continue;
    const bool is_new = processes_.insert(base::load<pid_t>(at + kForkedProcessOffset)).second;
    if (is_new && processes_.size() % kProcessesPerSweep == 0) {
      std::erase_if(processes_, [](pid_t pid) { return ::kill(pid, 0) != 0 && errno == ESRCH; });
    }
  }
  tasks_.see(records);
  sink(kept);
}

EventKinds Capture::kinds() const {
  EventKinds all;
  for (const RecordSource* source : sources_) all.add(source->kinds());
  return all;
}

Checks Capture::check_sources() const {
  Checks checks = check_switches(kinds());
  for (const RecordSource* source : sources_) source->check(checks);
  return checks;
}

void Capture::check_tasks(const Accounts& accounts, Checks& checks) const {
  const Target& target = options_.target;
  bool has_task_events = false;
  std::vector<std::string> doubled;
  std::vector<std::string> too_late;
  for (std::size_t index = 0; index < plan_.events.size(); ++index) {
    const Event& event = plan_.events[index];
    if (target.is_system_wide() || event.is_tracker || event.is_everywhere) continue;
    has_task_events = true;
    const bool has_fired = accounts.by_event[index].count > 0;
    if (has_fired && reaches_two_tasks(event)) doubled.push_back(event.name);
    if (tasks_.saw_exit() && comes_too_late(event, has_fired)) too_late.push_back(event.name);
  }

  if (has_task_events && tasks_.privileged().empty()) {
    checks.passed.emplace_back("no task lost its events at an exec");
  } else if (has_task_events) {
    checks.warnings.push_back(
        {.message = fmt::format("the kernel took the events from {} at a privileged exec, so what "
                                "that did and started is missing",
                                fmt::join(tasks_.privileged(), ", ")),
         .hint = "-a and -G do not depend on a task's events, and see such programs"});
  }
  if (!doubled.empty()) {
    checks.warnings.push_back(
        {.message = fmt::format("{} concerns two tasks, so with tasks as the target a hit may come "
                                "twice or not at all",
                                fmt::join(doubled, ", ")),
         .hint = "-a takes each hit once"});
  }
  if (!too_late.empty()) {
    checks.warnings.push_back(
        {.message = fmt::format("tasks exited, and the kernel took their events away before {}",
                                fmt::join(too_late, ", ")),
         .hint = "-a and -G see a task to its very end"});
  } else if (has_task_events && tasks_.saw_exit()) {
    checks.unchecked.emplace_back(
        "the hits may come as an exiting task frees its memory and files, which -a shows");
  }
  if (kinds().native_syscalls && tasks_.compat().empty()) {
    checks.passed.emplace_back("no 32-bit program ran");
  } else if (kinds().native_syscalls) {
    checks.warnings.push_back(
        {.message = fmt::format("these events do not see the system calls of a 32-bit program: {}",
                                fmt::join(tasks_.compat(), ", ")),
         .hint = "raw_syscalls:sys_enter and raw_syscalls:sys_exit see every ABI"});
  }
  if (const std::uint64_t lost = std::max(events_.lost_by_tracker(), tasks_.lost()); lost > 0) {
    checks.warnings.push_back(
        {.message = fmt::format("lost {} of threads and maps, so some names may be wrong",
                                base::counted(lost, "record"))});
  }
  if (!target.is_system_wide() || !target.cpus.empty() || !target.cgroups.empty()) {
    checks.unchecked.emplace_back("the hits may be those of other tasks, which -a shows");
  }
}

std::vector<base::Diagnostic> Capture::unsaid(std::vector<base::Diagnostic> found) const {
  std::erase_if(found, [&](const base::Diagnostic& one) {
    return std::ranges::count(blind_spots_, one.message, &base::Diagnostic::message) != 0;
  });
  return found;
}

}  // namespace trace::record
