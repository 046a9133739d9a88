#include "trace/record/event_set.h"

#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <set>

#include "trace/record/system.h"

namespace trace::record {
namespace {

/// A ring holds some 30 ms of the fastest tracepoint, unless all of them would grow too large.
std::uint64_t default_pages(std::size_t cpus) {
  constexpr std::uint64_t kMost = 8 << 20, kLeast = 512 << 10, kTogether = 256 << 20;
  // Without privilege, the first rings must not use up the allowance of all.
  const std::uint64_t size = ::geteuid() == 0 ? std::bit_floor(kTogether / cpus) : kLeast;
  return std::clamp(size, kLeast, kMost) / ::sysconf(_SC_PAGESIZE);
}

std::set<pid_t> named_threads(const Target& target) {
  std::set<pid_t> threads(target.threads.begin(), target.threads.end());
  for (const pid_t process : target.processes) {
    for (const pid_t thread : threads_of(process)) threads.insert(thread);
  }
  return threads;
}

void check_tasks_exist(const Target& target) {
  if (!proc_is_ours()) {
    throw base::Error({.message = "/proc shows the tasks of another PID namespace",
                       .hint = "mount it anew, as 'unshare --mount-proc' does"});
  }
  for (const auto* tasks : {&target.processes, &target.threads}) {
    for (const pid_t task : *tasks) {
      if (process_of(task)) continue;
      throw base::Error(
          {.message = fmt::format("there is no {} {}",
                                  tasks == &target.threads ? "thread" : "process", task),
           .hint = "'ps -eL' lists the ids that can be seen from here"});
    }
  }
}

void set_filter(int fd, const Event& event) {
  if (event.filter.empty() || ::ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event.filter.c_str()) == 0) {
    return;
  }
  throw base::Error(
      {.message =
           fmt::format("the kernel refuses the filter '{}' for {}", event.filter, event.name),
       .hint = fmt::format("a filter compares fields with constants, as in 'fd == 3 && count > "
                           "0'; 'ktrace list -v {}' shows the fields",
                           event.name)});
}

}  // namespace

EventSet::EventSet(const std::vector<Event>& events, const CaptureOptions& options, pid_t command)
    : events_(events), is_system_wide_(options.target.is_system_wide()) {
  const Target& target = options.target;
  if (target.names_tasks()) check_tasks_exist(target);
  base::allow_many_files();
  for (const Event& event : events) {
    cgroups_.push_back(event.cgroup.empty() ? base::Fd() : open_cgroup(event.cgroup));
  }
  make_rings(options);
  if (target.names_tasks()) {
    attach_to_tasks(target);
  } else if (!is_system_wide_) {
    attach(command, instances_);
  }
  attach(-1, instances_);
  std::ranges::stable_sort(instances_, {}, &Instance::event);
}

std::vector<std::vector<std::uint64_t>> EventSet::ids() const {
  std::vector<std::vector<std::uint64_t>> ids(events_.size());
  for (const Instance& instance : instances_) ids[instance.event].push_back(instance.id);
  return ids;
}

std::uint64_t EventSet::ring_size() const {
  return sample_rings_.back().pages() * ::sysconf(_SC_PAGESIZE);
}

void EventSet::make_rings(const CaptureOptions& options) {
  // A thread's events can be opened on an offline CPU, and count once it is up. A CPU's cannot.
  const std::vector<int> usable = options.target.is_system_wide() ? online_cpus() : present_cpus();
  const std::vector<int>& chosen = options.target.cpus.empty() ? usable : options.target.cpus;
  for (const int cpu : chosen) {
    if (std::ranges::binary_search(usable, cpu)) continue;
    throw base::Error(
        {.message = fmt::format("CPU {} is offline or does not exist", cpu),
         .hint = fmt::format("the CPUs online are {}", fmt::join(online_cpus(), ","))});
  }
  const Buffering& buffering = options.buffering;
  const perf_event_attr& model = events_.back().attr;
  const std::uint64_t pages = default_pages(usable.size());
  for (const int cpu : usable) {
    tracker_rings_.emplace_back(cpu, model, options.sampling.switches ? pages : pages / 8, true,
                                false);
  }
  for (const int cpu : chosen) {
    sample_rings_.emplace_back(cpu, model, buffering.pages.value_or(pages), !buffering.pages,
                               buffering.immediate);
  }
}

/// A thread that appears meanwhile has inherited all of the events, some or none. There is no
/// telling which, so the only cure is to start over.
void EventSet::attach_to_tasks(const Target& target) {
  constexpr int kAttempts = 4;
  std::set<pid_t> threads = named_threads(target);
  for (int attempt = 1;; ++attempt) {
    // One open copy of each event spares the kernel a slow teardown.
    std::vector<Instance> previous = std::exchange(instances_, {});
    previous.resize(std::min(previous.size(), events_.size()));
    for (const pid_t thread : threads) attach(thread, instances_);
    const std::set<pid_t> attached = std::exchange(threads, named_threads(target));
    if (std::ranges::includes(attached, threads)) break;
    if (attempt == kAttempts) {
      warnings_.push_back({.message = "threads kept starting while the events were opened; some "
                                      "of those may not be covered",
                           .hint = "-a and -G cover every thread"});
      break;
    }
  }
  if (instances_.empty()) throw base::Error({.message = "the tasks to trace have already ended"});
}

void EventSet::attach(pid_t thread, std::vector<Instance>& opened) const {
  const std::size_t before = opened.size();
  const std::size_t tracker = events_.size() - 1;
  bool alive = true;
  for (const Ring& ring : sample_rings_)
    alive = alive && attach_on(ring, 0, tracker, thread, opened);
  for (const Ring& ring : tracker_rings_) {
    alive = alive && attach_on(ring, tracker, tracker + 1, thread, opened);
  }
  if (!alive) opened.resize(before);
}

/// Opens the events from `first` up to `end`. False if the thread has ended.
bool EventSet::attach_on(const Ring& ring, std::size_t first, std::size_t end, pid_t thread,
                         std::vector<Instance>& opened) const {
  int leader = -1;
  for (std::size_t index = first; index < end; ++index) {
    const Event& event = events_[index];
    // It is opened with the whole system's events, or else after those of the threads.
    if (thread == -1 ? !event.is_everywhere && !is_system_wide_ : event.is_everywhere) continue;
    const Placement placement{thread, ring.cpu(), event.is_member ? leader : -1,
                              cgroups_[index].get()};
    Instance instance{open_event(event.attr, placement), 0, index, thread, ring.cpu()};
    const int fd = instance.fd.get();
    if (fd < 0 && errno == ESRCH) return false;
    if (fd < 0 && errno == ENODEV && event.is_everywhere) continue;  // The CPU is offline.
    if (fd < 0) throw open_error(errno, event.name, event.attr, placement);
    if (::ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring.fd()) != 0 ||
        ::ioctl(fd, PERF_EVENT_IOC_ID, &instance.id) != 0) {
      const int code = errno;
      if (thread > 0 && !process_of(thread)) return false;
      throw base::system_error(code, fmt::format("cannot join {} to a ring", event.name));
    }
    set_filter(fd, event);
    if (!event.is_member) leader = fd;
    opened.push_back(std::move(instance));
  }
  return true;
}

void EventSet::enable(bool tracker) {
  for (const Instance& instance : instances_) {
    const perf_event_attr& attr = events_[instance.event].attr;
    if (is_tracker(instance) != tracker || attr.disabled == 0 || attr.enable_on_exec != 0) continue;
    ::ioctl(instance.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void EventSet::enable_tracker() {
  enable(true);
}

void EventSet::enable_samples() {
  enable(false);
}

void EventSet::disable() {
  // The tracker goes last, so that every sample's thread is known.
  for (const bool tracker : {false, true}) {
    for (auto instance = instances_.rbegin(); instance != instances_.rend(); ++instance) {
      if (is_tracker(*instance) != tracker || events_[instance->event].is_member) continue;
      ::ioctl(instance->fd.get(), PERF_EVENT_IOC_DISABLE, 0);
    }
  }
}

}  // namespace trace::record
