#pragma once
#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"

// The system call perf_event_open.
namespace trace::record {

/// Where an event counts.
struct Placement {
  pid_t thread = 0;  // 0 is the caller, -1 everyone.
  int cpu = -1;
  int leader = -1;  // The descriptor of its group's first event.
  int cgroup = -1;  // The descriptor of a cgroup's folder, instead of a thread.
};

/// On failure the result is empty and errno is set.
[[nodiscard]] base::Fd open_event(const perf_event_attr& attr, const Placement& placement);

/// 0 if the caller can open this event on itself, or else the errno.
[[nodiscard]] int try_event(const perf_event_attr& attr);

/// A disabled event that counts nothing and needs no privilege.
[[nodiscard]] perf_event_attr dummy_attr();

/// Says why open_event failed with `code`, and what would help.
[[nodiscard]] base::Error open_error(int code, std::string_view name, const perf_event_attr& attr,
                                     const Placement& placement);

/// The value of the sysctl kernel.NAME, or `otherwise`.
[[nodiscard]] std::int64_t kernel_setting(std::string_view name, std::int64_t otherwise);

struct Reading {
  std::uint64_t count = 0;
  std::uint64_t time_enabled = 0;
  std::uint64_t lost = 0;    // Records for which its ring had no room.
  bool is_in_error = false;  // A pinned event found no free counter, and has stopped.
};
[[nodiscard]] Reading read_event(int fd, const perf_event_attr& attr);

/// The ids of the BPF programs that anyone has put on the tracepoint or probe of this event.
/// Nothing if this user may not ask.
[[nodiscard]] std::optional<std::vector<std::uint32_t>> bpf_programs_on(int fd);

}  // namespace trace::record
