#pragma once
#include <set>
#include <string>
#include <vector>

#include "probe/resolve.h"
#include "tracefs/probes/probe.h"

// Plans in the syntax of kprobe_events and uprobe_events.
namespace tracefs {

constexpr unsigned kMostActiveCalls = 4096;  // That the kernel lets a return probe follow.

struct LowerOptions {
  unsigned max_active = 0;   // Calls that a kernel return probe follows at once; 0 is our default.
  bool with_guards = false;  // See schema::Value::guards.
};

[[nodiscard]] ProbeKind probe_kind(const probe::Target& target);

/// "_text+4096", "tun:tun_open+0", "/bin/sh:0x1040(0x4010)"
[[nodiscard]] std::string place_text(const probe::Target& target, std::uint64_t address,
                                     std::uint64_t semaphore = 0);

/// Throws past the kernel's limits. See lay_out() for `taken`.
[[nodiscard]] Probe lower(const probe::Plan& plan, const LowerOptions& options,
                          std::set<std::string>& taken, std::vector<base::Diagnostic>& warnings);

/// How many of an output's, or a probe's, strings can have any length. The kernel records up to 4
/// KB of each, but has room for only 8 KB in a kprobe's event and 4 KB in a uprobe's, and WARNs of
/// one that is larger.
[[nodiscard]] std::size_t long_strings(const probe::Output& output);
[[nodiscard]] std::size_t long_strings(const probe::Plan& plan);

/// Resolves and lowers specs for probes that stand by themselves, as those of `kprobe add` do.
[[nodiscard]] ProbeSet make_probes(const std::vector<probe::Spec>& specs, probe::Targets& targets,
                                   bool no_inlines = false, const LowerOptions& options = {});

}  // namespace tracefs
