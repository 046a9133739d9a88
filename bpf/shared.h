#pragma once
#include <array>
#include <cstdint>

// The memory that BPF programs and this process both read.
namespace bpf {

/// A record in a ring is [key][Header][payload]. The key is there only when hits are counted, and
/// the payload is what a perf sample of the event would have.
struct Header {
  enum Flag : std::uint32_t {
    kHasCutText = 1,
    kHasDuration = 2,
    kIsExemplar = 4,  // Later hits with its key are counted in the kernel.
    kIsExtreme = 8,   // Its duration may be the least or among the greatest.
    kIsAtExit = 16,   // It was taken just before a return, and `ip` is the caller's.
  };

  std::uint64_t time;
  std::uint64_t ip;
  std::uint64_t duration;
  std::uint32_t pid;  // This and the next are those of our PID namespace.
  std::uint32_t tid;
  std::uint32_t cpu;
  std::uint32_t type;
  std::array<char, 16> comm;
  std::uint32_t uid;
  std::uint32_t gid;
  std::uint64_t cgroup;
  // From here on, a call's entry is kept for its return.
  std::uint32_t size;  // Of the payload.
  std::uint32_t flags;
};

/// One for all CPUs. The tables of the condition's patterns follow it.
struct Control {
  std::uint64_t is_enabled;
  std::uint64_t enabled_at;
  std::uint64_t command;       // The id of the command's process, until its exec.
  std::uint64_t command_task;  // Its task_struct since then, which spares most hits a lookup.
  std::uint64_t untracked;     // New tasks for which there was no room.
  std::uint64_t is_table_full;
  std::uint64_t floor;  // No duration up to this can still be among the slowest.
  std::uint64_t pid_level;
  std::uint64_t pid_namespace;
};

/// How many programs can be building a large record on one CPU: one that was preempted, the one
/// that runs, an interrupt's and an NMI's.
constexpr std::size_t kWorkspaces = 4;

/// Each CPU has a block: [CpuState][Counts of each type][bins of durations][workspaces].
struct CpuState {
  std::uint64_t lost;
  std::uint64_t duration_sum;
  std::uint64_t fastest;  // Inverted, so that it starts as the greatest number.
  std::uint64_t floor;    // As in Control, from this CPU's hits alone.
  std::uint64_t batch_size;
  std::uint64_t batch_least;           // Inverted.
  std::array<std::uint64_t, 2> plain;  // A pointer that passes through here becomes a number.
  std::array<std::uint64_t, kWorkspaces> claims;
};

/// The halves of the values are added up apart, so that no sum wraps within 2^32 hits.
struct Sums {
  std::uint64_t count;
  std::uint64_t low;
  std::uint64_t high;
};

/// What became of one type's hits on one CPU.
struct Counts {
  Sums sums;  // If the type is the whole key.
  std::uint64_t has_exemplar;
  std::uint64_t rejected;
  std::uint64_t unjudged;
  std::uint64_t lost;
  std::uint64_t missed;
  std::uint64_t begun;  // Spans, or calls in a program.
  std::uint64_t ended;
  std::uint64_t replaced;
  std::uint64_t keyless;
};

struct CallKey {
  std::uint64_t call;
  std::uint32_t type;
  std::uint32_t process;
};

/// Durations of this many bits, which is 19 hours, have bins.
constexpr unsigned kDurationBits = 46;

}  // namespace bpf
