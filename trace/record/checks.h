#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// The machine's switches that make events silent without any error. Nothing here depends on how the
// events are attached.
namespace trace::record {

enum class EventKind { counter, tracepoint, kprobe, uprobe };

/// What a run attaches to, as far as the checks need to know.
struct EventKinds {
  bool kprobes = false;
  bool uprobes = false;
  bool native_syscalls = false;   // Events that only the system calls of 64-bit programs reach.
  bool vdso_syscalls = false;     // System calls that the vDSO mostly answers by itself.
  bool scheduler_stats = false;   // Tracepoints that need kernel.sched_schedstats.
  bool kernel_addresses = false;  // Samples hold addresses in the kernel that will need names.

  /// `name` is "GROUP:EVENT", or the function of a probe.
  void add(EventKind kind, std::string_view name);
  void add(const EventKinds& other);
};

struct Checks {
  std::vector<base::Diagnostic> warnings;  // What is wrong, with the cure.
  std::vector<std::string> passed;         // "kprobes are on"
  std::vector<std::string> unchecked;      // What else may explain a silence.

  /// "checked that A and B; not ruled out: C", for a run that saw nothing. May be empty.
  [[nodiscard]] std::string summary() const;
};

/// Looks at the switches that bear on `kinds`. `root` goes before the paths in /proc and /sys.
[[nodiscard]] Checks check_switches(const EventKinds& kinds, const std::string& root = {});

}  // namespace trace::record
