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
  if (event.is_filter_optional) return;
  throw base::Error(
      {.message =
           fmt::format("the kernel refuses the filter '{}' for {}", event.filter, event.name),
       .hint = fmt::format("a filter compares fields with constants, as in 'fd == 3 && count > "
                           "0'; 'ktrace list -v {}' shows the fields",
                           event.name)});
}

}  // namespace

EventSet::EventSet(const std::vector<Event>& events, const CaptureOptions& options, pid_t command)
    : events_(events), is_system_wide_(options.target.is_system_wide()), uprobe_guard_(events) {
  const Target& target = options.target;
  if (target.names_tasks()) check_tasks_exist(target);
  if (uprobe_guard_.warning()) warnings_.push_back(*uprobe_guard_.warning());
  base::allow_many_files();
  for (const Event& event : events) {
    cgroups_.push_back(event.cgroup.empty() ? base::Fd() : open_cgroup(event.cgroup));
  }
  make_rings(options);
  if (target.names_tasks()) {
    attach_to_tasks(target);
  } else if (!is_system_wide_) {
    attach(command);
  }
  attach(-1);
  judge_refusals();
  std::ranges::stable_sort(instances_, {}, &Instance::event);
}

std::vector<std::vector<std::uint64_t>> EventSet::ids() const {
  std::vector<std::vector<std::uint64_t>> ids(events_.size());
  for (const Instance& instance : instances_) ids[instance.event].push_back(instance.id);
  return ids;
}

std::uint64_t EventSet::ring_size() const {
  return sample_rings_.empty() ? 0 : sample_rings_.front().pages() * ::sysconf(_SC_PAGESIZE);
}

const Ring& EventSet::sample_ring_of(int cpu) const {
  return *std::ranges::lower_bound(sample_rings_, cpu, {}, &Ring::cpu);
}

std::uint64_t EventSet::lost_by_tracker() const {
  std::uint64_t lost = 0;
  for (const Instance& instance : instances_) {
    if (is_tracker(instance)) lost += read(instance).lost;
  }
  return lost;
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
  covered_.insert(chosen.begin(), chosen.end());

  constexpr std::uint64_t kSamplesPerTracker = 8;  // How the sizes of their rings compare.
  const Buffering& buffering = options.buffering;
  const perf_event_attr& model = std::ranges::find_if(events_, &Event::is_tracker)->attr;
  const bool has_samples = !std::ranges::all_of(events_, &Event::is_tracker);
  const auto map_all = [&](std::uint64_t pages) {
    const std::uint64_t tracker_pages =
        options.sampling.switches ? pages : std::max<std::uint64_t>(pages / kSamplesPerTracker, 1);
    for (const int cpu : usable) tracker_rings_.emplace_back(cpu, model, tracker_pages, false);
    if (!has_samples) return;
    for (const int cpu : covered_) {
      sample_rings_.emplace_back(cpu, model, buffering.pages.value_or(pages), buffering.immediate);
    }
  };
  // All rings share one allowance of locked memory, so they shrink together until all of them fit.
  for (std::uint64_t pages = default_ring_pages(usable.size());; pages /= 2) {
    try {
      return map_all(pages);
    } catch (const base::Error&) {
      if (pages == 1) throw;
      tracker_rings_.clear();
      sample_rings_.clear();
      rings_were_shrunk_ = !buffering.pages;
    }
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
    for (const pid_t thread : threads) attach(thread);
    const std::set<pid_t> attached = std::exchange(threads, named_threads(target));
    if (std::ranges::includes(attached, threads)) break;
    if (attempt == kAttempts) {
      warnings_.push_back({.message = "threads kept starting while the events were opened; some "
                                      "of those may not be covered",
                           .hint = "-a and -G cover every thread"});
      break;
    }
  }
  if (instances_.empty() && refusals_.empty())
    throw base::Error({.message = "the tasks to trace have already ended"});
}

/// A `thread` of -1 stands for all tasks.
void EventSet::attach(pid_t thread) {
  const std::size_t before = instances_.size();
  if (thread != -1) {
    uprobe_guard_.protect(thread);
    keep_counts_apart(thread);
  }
  bool is_alive = true;
  for (const Ring& ring : sample_rings_) {
    is_alive = is_alive && attach_on(ring, Role::samples, thread);
  }
  for (const Ring& ring : tracker_rings_) {
    is_alive = is_alive && attach_on(ring, Role::tracker, thread);
  }
  if (!is_alive) instances_.resize(before);
}

/// A task and its child may trade their events at a context switch. For `inherit_stat` the kernel
/// then trades the counts back, and pairs the events by their places in two lists. But the child's
/// list is sorted and ours is not, so counts would end up with other events. A child that has not
/// inherited everything does not trade with its parent.
void EventSet::keep_counts_apart(pid_t thread) {
  const auto is_counted_by_thread = [](const Event& event) { return event.attr.inherit_stat != 0; };
  if (std::ranges::none_of(events_, is_counted_by_thread)) return;
  const Placement placement{.thread = thread};
  base::Fd event = open_event(dummy_attr(), placement);
  if (!event && errno != ESRCH) throw open_error(errno, "a perf event", dummy_attr(), placement);
  uninherited_.push_back(std::move(event));
}

/// False if the thread has ended.
bool EventSet::attach_on(const Ring& ring, Role role, pid_t thread) {
  int leader = -1;
  for (std::size_t index = 0; index < events_.size(); ++index) {
    const Event& event = events_[index];
    const bool is_for_all_tasks = event.is_everywhere || is_system_wide_;
    if (role_of(index) != role || is_for_all_tasks != (thread == -1)) continue;
    if (!event.is_member) leader = -1;
    const Placement placement{thread, ring.cpu(), leader, cgroups_[index].get()};
    // Without its leader, a member could not be turned on and off.
    const bool lacks_leader = event.is_member && leader < 0;
    Instance instance{lacks_leader ? base::Fd() : open_event(event.attr, placement), 0, index,
                      thread, ring.cpu()};
    const int fd = instance.fd.get();
    if (fd < 0) {
      const int code = lacks_leader ? ENOENT : errno;
      if (code == ESRCH) return false;
      const base::Error error = open_error(code, event.name, event.attr, placement);
      // These two may be meant of this CPU alone: it is of another kind, or offline.
      if (code != ENOENT && code != ENODEV) throw base::Error(error);
      refusals_.try_emplace(index, Refusal{error}).first->second.cpus.insert(ring.cpu());
      continue;
    }
    if (::ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring.fd()) != 0 ||
        ::ioctl(fd, PERF_EVENT_IOC_ID, &instance.id) != 0) {
      const int code = errno;
      if (thread > 0 && !process_of(thread)) return false;
      throw base::system_error(code, fmt::format("cannot join {} to a ring", event.name));
    }
    set_filter(fd, event);
    if (!event.is_member) leader = fd;
    instances_.push_back(std::move(instance));
  }
  return true;
}

/// An event that no CPU takes is an error. An offline CPU matters only if it comes back.
void EventSet::judge_refusals() {
  if (refusals_.empty()) return;
  const std::vector<int> online = online_cpus();
  for (const auto& [event, refusal] : refusals_) {
    if (std::ranges::count(instances_, event, &Instance::event) == 0) {
      throw base::Error(refusal.error);
    }
    std::vector<int> left_out;
    for (const int cpu : refusal.cpus) {
      if (std::ranges::binary_search(online, cpu)) {
        left_out.push_back(cpu);
      } else {
        covered_.erase(cpu);
      }
    }
    if (left_out.empty() || events_[event].is_tracker) continue;
    warnings_.push_back(
        {.message = fmt::format("{} is not supported on CPU {}, so what runs there is left out",
                                events_[event].name, fmt::join(left_out, ",")),
         .hint = "keep the tasks on the other CPUs with taskset, or sample cpu-clock"});
  }
}

void EventSet::enable(Role role) {
  for (const Instance& instance : instances_) {
    const perf_event_attr& attr = events_[instance.event].attr;
    if (role_of(instance.event) != role || attr.disabled == 0 || attr.enable_on_exec != 0) continue;
    ::ioctl(instance.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void EventSet::disable(Role role) {
  for (auto instance = instances_.rbegin(); instance != instances_.rend(); ++instance) {
    if (role_of(instance->event) != role || events_[instance->event].is_member) continue;
    ::ioctl(instance->fd.get(), PERF_EVENT_IOC_DISABLE, 0);
  }
}

}  // namespace trace::record
