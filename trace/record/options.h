#pragma once
#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace trace::record {

/// One `-e`, with its `--filter`.
struct EventRequest {
  std::string list;    // "sched:*,{cycles,instructions}:u"
  std::string filter;  // In the kernel's syntax, for each tracepoint of the list.
};

/// Whose events are taken. With nothing set, that is the command's or, lacking one, everyone's.
struct Target {
  std::vector<std::string> command;  // Runs in any case, and its end ends the capture.
  std::vector<pid_t> processes;
  std::vector<pid_t> threads;
  std::vector<int> cpus;
  std::vector<std::string> cgroups;  // One for all events, or one for each; "" is none.
  bool all_cpus = false;
  bool inherit = true;  // New threads and children are followed.

  [[nodiscard]] bool names_tasks() const { return !processes.empty() || !threads.empty(); }
  [[nodiscard]] bool is_system_wide() const {
    return !names_tasks() && (all_cpus || !cpus.empty() || !cgroups.empty() || command.empty());
  }
};

/// When samples are taken and what they hold.
struct Sampling {
  std::optional<std::uint64_t> period;
  std::optional<std::uint64_t> frequency;
  std::optional<clockid_t> clock;
  bool stacks = false;
  std::uint64_t user_stack = 0;  // Bytes to copy, in place of following frame pointers.
  bool addresses = false;
  bool raw = false;            // Tracepoints have their raw fields anyway.
  bool thread_counts = false;  // Each thread's count, when it exits.
  bool count_only = false;
  bool switches = false;       // A record for each context switch.
  bool identify_maps = false;  // A map's record has the file's build-id, from Linux 5.12 on.
};

struct Buffering {
  std::optional<std::uint64_t> pages;  // Of each CPU's ring; a power of two.
  bool overwrite = false;              // New records replace the oldest.
  bool immediate = false;              // Each record wakes the reader.
};

struct CaptureOptions {
  std::vector<EventRequest> events;
  Target target;
  Sampling sampling;
  Buffering buffering;
  bool group = false;  // All events form one group.
  std::chrono::milliseconds delay{0};
  std::optional<std::chrono::milliseconds> duration;
  std::optional<int> realtime_priority;
  bool command_output_to_stderr = false;
  bool is_command_muted = false;  // It gets no input, and its output is dropped.
};

}  // namespace trace::record
