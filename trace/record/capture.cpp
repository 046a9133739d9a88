#include "trace/record/capture.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "trace/data/encode.h"
#include "trace/record/features.h"
#include "trace/record/system.h"

namespace trace::record {
namespace {

using namespace std::chrono_literals;

// Where LOST and FORK keep these.
constexpr std::size_t kLostCount = 16;
constexpr std::size_t kTaskProcess = 8;

std::optional<Workload> fork_workload(const CaptureOptions& options) {
  if (options.target.command.empty()) return std::nullopt;
  return std::make_optional<Workload>(options.target.command, options.command_output_to_stderr);
}

}  // namespace

Capture::Capture(CaptureOptions options, Plan plan)
    : options_(std::move(options)),
      plan_(std::move(plan)),
      workload_(fork_workload(options_)),
      signals_(std::in_place),
      events_(plan_.events, options_, workload_ ? workload_->pid() : -1),
      metadata_(describe_plan(plan_, events_.ids())) {
  const Target& target = options_.target;
  std::ranges::copy(events_.warnings(), std::back_inserter(plan_.warnings));
  if (target.is_system_wide() && !proc_is_ours()) {
    plan_.warnings.push_back({.message = "/proc is of another PID namespace, so tasks that already "
                                         "run will have no names",
                              .hint = "mount it anew, as 'unshare --mount-proc' does"});
  }
  raise_priority();

  polled_.push_back({signals_->fd(), POLLIN});
  if (!options_.buffering.overwrite) {
    for (const Ring& ring : events_.sample_rings()) polled_.push_back({ring.fd(), POLLIN});
    for (const Ring& ring : events_.tracker_rings()) polled_.push_back({ring.fd(), POLLIN});
  }
  first_task_ = polled_.size();
  for (const EventSet::Instance& instance : events_.instances()) {
    if (!target.names_tasks() || !events_.is_tracker(instance)) continue;
    if (instance.cpu != events_.tracker_rings().front().cpu()) continue;
    polled_.push_back({instance.fd.get(), POLLIN});
    if (const auto process = process_of(instance.thread)) processes_.insert(*process);
  }
  // From now on no change of threads or maps escapes both describe() and the tracker.
  events_.enable_tracker();
}

/// A reader that waits behind the tasks it traces loses their events. It needs little time.
void Capture::raise_priority() {
  if (!options_.realtime_priority) {
    if (::getpriority(PRIO_PROCESS, 0) == 0) ::setpriority(PRIO_PROCESS, 0, -10);  // If permitted.
    return;
  }
  const sched_param parameters{.sched_priority = *options_.realtime_priority};
  if (::sched_setscheduler(0, SCHED_FIFO, &parameters) != 0) {
    throw base::system_error(errno, "cannot set the real-time priority",
                             "it needs root or CAP_SYS_NICE, and a cgroup with real-time budget");
  }
}

void Capture::describe(const Sink& sink) {
  const Target& target = options_.target;
  sink(kernel_maps_.all());
  if (workload_ && !started_ && !target.is_system_wide() && !target.names_tasks()) {
    processes_.insert(workload_->pid());
    sink(synthesize_comm(workload_->pid(), workload_->pid(), "ktrace-exec"));
    return;
  }
  if (!proc_is_ours()) return;
  for (const pid_t process : target.is_system_wide()
                                 ? all_processes()
                                 : std::vector(processes_.begin(), processes_.end())) {
    sink(synthesize_process(process, options_.sampling.addresses));
  }
}

void Capture::start() {
  counts_at_start_ = probe_counts();
  if (options_.delay > 0ms) {
    enable_at_ = Clock::now() + options_.delay;
  } else {
    events_.enable_samples();
  }
  if (workload_) workload_->start();
  started_ = true;
}

Capture::Wake Capture::wait(std::chrono::milliseconds timeout) {
  if (enable_at_) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*enable_at_ - Clock::now());
    timeout = std::clamp(left, 0ms, timeout);
  }
  if (::poll(polled_.data(), polled_.size(), static_cast<int>(timeout.count())) < 0 &&
      errno != EINTR) {
    throw base::system_error(errno, "cannot wait for events");
  }
  const Clock::time_point now = Clock::now();
  if (enable_at_ && now >= *enable_at_) {
    enable_at_.reset();
    events_.enable_samples();
  }
  if (now >= next_cpu_check_) {
    next_cpu_check_ = now + 1s;
    notice_new_cpus();
  }
  while (const auto signal = polled_[0].revents != 0 ? signals_->take() : std::nullopt) {
    if (signal == SIGUSR2) return Wake::request;
    if (signal != SIGCHLD || (workload_ && workload_->has_ended())) return Wake::end;
  }
  return tasks_have_ended() && !workload_ ? Wake::end : Wake::records;
}

/// An event hangs up once its thread and all that inherited from it have exited.
bool Capture::tasks_have_ended() {
  polled_.erase(std::remove_if(polled_.begin() + static_cast<long>(first_task_), polled_.end(),
                               [](const pollfd& task) { return (task.revents & POLLHUP) != 0; }),
                polled_.end());
  return options_.target.names_tasks() && polled_.size() == first_task_;
}

void Capture::drain(const Sink& sink) {
  if (const Clock::time_point now = Clock::now(); now >= next_module_check_) {
    next_module_check_ = now + 15ms;  // Less than the round of a live stream.
    sink(kernel_maps_.new_modules());
  }
  bool names_overwritten = false;
  for (Ring& ring : events_.tracker_rings()) {
    ring.drain([&](std::string_view records) { track(records, sink); });
    names_overwritten |= ring.has_overwritten();
  }
  for (Ring& ring : events_.sample_rings()) {
    ring.drain([&](std::string_view records) {
      count(records, ring.cpu());
      sink(records);
    });
    accounts_.overwritten |= ring.has_overwritten();
  }
  if (names_overwritten) describe(sink);
}

void Capture::count(std::string_view records, int cpu) {
  const char* last_sample = nullptr;
  for (const char* at = records.begin(); at != records.end();) {
    const perf_event_header header = header_at(at);
    if (header.type == PERF_RECORD_SAMPLE) {
      ++accounts_.samples;
      last_sample = at;
    } else if (header.type == PERF_RECORD_LOST) {
      reported_[cpu].total += base::load<std::uint64_t>(at + kLostCount);
    } else if (header.type == PERF_RECORD_THROTTLE) {
      ++throttles_;
    }
    at += header.size;
  }
  if (last_sample == nullptr) return;
  latest_time_ = std::max(latest_time_, base::load<std::uint64_t>(last_sample + kSampleTimeOffset));
}

/// Passes on all but LOST, which readers would take for lost samples.
void Capture::track(std::string_view records, const Sink& sink) {
  constexpr std::size_t kManyProcesses = 4096;
  std::string kept;
  for (const char* at = records.begin(); at != records.end(); at += header_at(at).size) {
    const perf_event_header header = header_at(at);
    if (header.type != PERF_RECORD_LOST) kept.append(at, header.size);
    if (header.type != PERF_RECORD_FORK || options_.target.is_system_wide()) continue;
    const bool is_new = processes_.insert(base::load<pid_t>(at + kTaskProcess)).second;
    if (is_new && processes_.size() % kManyProcesses == 0) {
      std::erase_if(processes_, [](pid_t pid) { return ::kill(pid, 0) != 0 && errno == ESRCH; });
    }
  }
  sink(kept);
}

std::uint64_t Capture::lost_on(int cpu) const {
  std::uint64_t lost = 0;
  for (const EventSet::Instance& instance : events_.instances()) {
    if (instance.cpu == cpu && !events_.is_tracker(instance)) lost += events_.read(instance).lost;
  }
  return lost;
}

void Capture::forget_reported_losses() {
  for (auto& [cpu, reported] : reported_) reported.forgotten = reported.total;
}

void Capture::notice_new_cpus() {
  if (!options_.target.cpus.empty()) return;
  for (const int cpu : online_cpus()) {
    if (!std::ranges::binary_search(events_.sample_rings(), cpu, {}, &Ring::cpu)) {
      uncovered_cpus_.insert(cpu);
    }
  }
}

/// A CPU that goes offline drops its events for good, and their time stands still.
void Capture::notice_dead_cpus() {
  if (!options_.target.is_system_wide()) return;
  for (const EventSet::Instance& instance : events_.instances()) {
    if (!events_.is_tracker(instance) ||
        !std::ranges::binary_search(events_.sample_rings(), instance.cpu, {}, &Ring::cpu)) {
      continue;
    }
    const std::uint64_t before = events_.read(instance).time_enabled;
    const auto stands_still = [&] { return events_.read(instance).time_enabled == before; };
    // The second look allows for a clock that moves only with the timer's tick.
    if (stands_still() && (::poll(nullptr, 0, 20), stands_still())) {
      uncovered_cpus_.insert(instance.cpu);
    }
  }
}

Accounts Capture::stop(const Sink& sink) {
  notice_dead_cpus();
  events_.disable();
  notice_new_cpus();
  next_module_check_ = {};
  drain(sink);
  settle_losses(sink);
  settle_misses();
  if (throttles_ > 0) {
    accounts_.warnings.push_back(
        {.message = fmt::format("the kernel paused sampling {}", base::counted(throttles_, "time")),
         .hint = "sample less often with -F or -c"});
  }
  for (const int cpu : uncovered_cpus_) {
    accounts_.warnings.push_back(
        {.message = fmt::format("CPU {} was offline for a time, and is not covered since", cpu),
         .hint = "start again to cover the CPUs that are online now"});
  }
  return accounts_;
}

/// The kernel writes LOST only before a record that fits, so the last losses have to be asked for.
void Capture::settle_losses(const Sink& sink) {
  std::uint64_t lost_names = 0;
  std::string records;
  accounts_.by_event.resize(plan_.events.size());
  for (const EventSet::Instance& instance : events_.instances()) {
    const Reading reading = events_.read(instance);
    accounts_.by_event[instance.event].count += reading.count;
    accounts_.by_event[instance.event].lost += reading.lost;
    (events_.is_tracker(instance) ? lost_names : accounts_.lost) += reading.lost;
    if (events_.is_tracker(instance)) continue;
    std::uint64_t& forgotten = reported_[instance.cpu].forgotten;
    const std::uint64_t elsewhere = std::min(forgotten, reading.lost);
    forgotten -= elsewhere;
    if (reading.lost == elsewhere) continue;
    std::string body;
    data::append(body, reading.lost - elsewhere);
    records += encode_stamped(PERF_RECORD_LOST_SAMPLES, std::move(body), 0,
                              {.time = latest_time_, .cpu = instance.cpu}, instance.id);
  }
  sink(records);

  std::uint64_t reported_total = 0;  // All that a kernel before 6.0 tells.
  for (const auto& [cpu, reported] : reported_) reported_total += reported.total;
  accounts_.lost = std::max(accounts_.lost, reported_total);
  if (accounts_.lost > 0) {
    if (!options_.buffering.overwrite)
      accounts_.better_pages = 4 * events_.sample_rings().front().pages();
  }
  if (lost_names > 0) {
    accounts_.warnings.push_back(
        {.message = fmt::format("lost {} of threads and maps, so some names may be wrong",
                                base::counted(lost_names, "record"))});
  }
}

std::map<tracefs::EventName, tracefs::Counts> Capture::probe_counts() const {
  try {
    if (plan_.tracefs) return plan_.tracefs->counts();
  } catch (const base::Error&) {
    // A user may be allowed to record events and not to list probes.
  }
  return {};
}

void Capture::settle_misses() {
  if (counts_at_start_.empty()) return;
  auto counts = probe_counts();
  for (const Event& event : plan_.events) {
    const auto now =
        event.tracepoint ? counts.extract(*event.tracepoint) : decltype(counts)::node_type();
    if (!now || now.mapped().misses <= counts_at_start_[now.key()].misses) continue;
    const std::uint64_t missed = now.mapped().misses - counts_at_start_[now.key()].misses;
    accounts_.missed += missed;
    accounts_.by_event[&event - plan_.events.data()].missed = missed;
    const auto sites = plan_.tracefs->probes().find(now.key());
    const bool is_return = sites != plan_.tracefs->probes().end() && sites->second[0].is_return;
    accounts_.warnings.push_back(
        {.message = fmt::format("{} missed {} (in all tasks, traced or not)", event.name,
                                base::counted(missed, "hit")),
         .hint = is_return ? "more calls were in flight than the probe can follow; add it again "
                             "with a larger maxactive"
                           : "a kprobe does not fire while another is being handled on its CPU"});
  }
}

int Capture::finish_command() {
  signals_.reset();
  return workload_ ? workload_->finish() : 0;
}

}  // namespace trace::record
