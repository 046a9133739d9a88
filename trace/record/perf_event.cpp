#include "trace/record/perf_event.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>

#include "base/text.h"

namespace trace::record {
namespace {

std::string permission_hint(const perf_event_attr& attr, const Placement& placement) {
  if (::geteuid() == 0) {
    return "even root is refused: a container needs CAP_PERFMON and a seccomp profile that allows "
           "perf_event_open, lockdown must be below 'confidentiality', and the kernel keeps some "
           "tracepoints from being sampled";
  }
  const int needed = attr.type == PERF_TYPE_TRACEPOINT ? -1
                     : placement.thread == -1          ? 0
                     : attr.exclude_kernel == 0        ? 1
                                                       : 2;
  const std::int64_t level = kernel_setting("perf_event_paranoid", 2);
  if (level <= needed) return "another user's task needs root, or CAP_PERFMON and CAP_SYS_PTRACE";
  return fmt::format(
      "run as root or with {}, or lower kernel.perf_event_paranoid from {} to {} with sysctl",
      level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", level, needed);
}

std::string hint_for(int code, const perf_event_attr& attr, const Placement& placement) {
  switch (code) {
    case EACCES:
    case EPERM:
      return permission_hint(attr, placement);
    case EMFILE:
      return "each event needs a descriptor for each CPU and thread: raise 'ulimit -Hn', or use -a";
    case ENOSYS:
      return "boot a kernel built with CONFIG_PERF_EVENTS=y";
    case EBUSY:
      return "another program has the counters to itself";
    default:
      break;
  }
  if (code == ENOENT && placement.cgroup >= 0) {
    return "perf_event may not reach that cgroup yet; it does once a controller is handed down, as "
           "by 'echo +pids >/sys/fs/cgroup/cgroup.subtree_control'";
  }
  if (code == EINVAL && attr.use_clockid != 0 && attr.clockid != CLOCK_MONOTONIC &&
      attr.clockid != CLOCK_MONOTONIC_RAW) {
    return "an event that can fire in an NMI takes only the clocks monotonic and monotonic_raw";
  }
  if (attr.type == PERF_TYPE_TRACEPOINT) {
    return "the kernel could not turn it on; a probe's file or module may have changed";
  }
  if (attr.type == PERF_TYPE_BREAKPOINT && code == ENOSPC) {
    return "the CPU has only a few breakpoints, four on x86, and shares them with debuggers and "
           "other tracers";
  }
  if (attr.type == PERF_TYPE_BREAKPOINT && code == EINVAL) {
    return "the address must be a multiple of the length; x86 cannot watch reads alone, and the "
           "kernel keeps breakpoints out of its entry code";
  }
  if (placement.leader >= 0) return "the group may have more events than the CPU has counters";
  return "this machine cannot sample it with these settings; 'ktrace list' shows its events";
}

}  // namespace

base::Fd open_event(const perf_event_attr& attr, const Placement& placement) {
  const bool in_cgroup = placement.cgroup >= 0;
  perf_event_attr copy = attr;  // The kernel may write to it.
  return base::Fd(static_cast<int>(::syscall(
      SYS_perf_event_open, &copy, in_cgroup ? placement.cgroup : placement.thread, placement.cpu,
      placement.leader, PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0))));
}

int try_event(const perf_event_attr& attr) {
  return open_event(attr, {}) ? 0 : errno;
}

perf_event_attr dummy_attr() {
  perf_event_attr attr{};
  attr.size = PERF_ATTR_SIZE_VER7;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.disabled = 1;
  attr.exclude_kernel = 1;
  attr.exclude_hv = 1;
  return attr;
}

base::Error open_error(int code, std::string_view name, const perf_event_attr& attr,
                       const Placement& placement) {
  const std::string hint = hint_for(code, attr, placement);
  if (attr.type != PERF_TYPE_TRACEPOINT && (code == ENOENT || code == EOPNOTSUPP)) {
    return base::Error({.message = fmt::format("{} is not supported here", name), .hint = hint});
  }
  return base::system_error(code, fmt::format("cannot open {}", name), hint);
}

std::int64_t kernel_setting(std::string_view name, std::int64_t otherwise) {
  const std::string text =
      base::try_read_file(fmt::format("/proc/sys/kernel/{}", name)).value_or("");
  return base::parse_integer<std::int64_t>(base::trim(text)).value_or(otherwise);
}

Reading read_event(int fd, const perf_event_attr& attr) {
  std::array<std::uint64_t, 5> words{};
  const ssize_t size = ::read(fd, words.data(), sizeof words);
  if (size < 0) throw base::system_error(errno, "cannot read an event's counts");
  if (size == 0) return {.is_in_error = true};
  std::size_t next = 1;
  const auto take = [&](std::uint64_t bit) {
    return (attr.read_format & bit) != 0 ? words[next++] : 0;
  };
  Reading reading{.count = words[0], .time_enabled = take(PERF_FORMAT_TOTAL_TIME_ENABLED)};
  take(PERF_FORMAT_TOTAL_TIME_RUNNING);
  take(PERF_FORMAT_ID);
  reading.lost = take(PERF_FORMAT_LOST);
  return reading;
}

std::optional<std::vector<std::uint32_t>> bpf_programs_on(int fd) {
  constexpr std::uint32_t kMostPrograms = 64;  // The kernel's limit for one tracepoint.
  struct Query {                               // perf_event_query_bpf, with room for its ids.
    std::uint32_t capacity = kMostPrograms;
    std::uint32_t count = 0;
    std::array<std::uint32_t, kMostPrograms> ids{};
  } query;
  if (::ioctl(fd, PERF_EVENT_IOC_QUERY_BPF, &query) != 0) return std::nullopt;
  return std::vector(query.ids.begin(), query.ids.begin() + query.count);
}

}  // namespace trace::record
