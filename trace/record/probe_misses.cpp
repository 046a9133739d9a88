#include "trace/record/probe_misses.h"

#include <fmt/core.h>

#include "base/text.h"
#include "trace/record/system.h"

namespace trace::record {

/// Kernels in which a kprobe can have a handler for faults count each fault as a miss.
std::string hint_on_faults() {
  static const bool kCounts = kernel_has_function("aggr_fault_handler");
  if (!kCounts) return {};
  return "\nthis kernel also counts each fault in reading a value or a stack, though that hit is "
         "taken";
}

std::map<tracefs::EventName, tracefs::Counts> ProbeMisses::totals() const {
  try {
    return tracefs_.counts();
  } catch (const base::Error&) {
    return {};  // A user may be allowed to record events and not to list probes.
  }
}

std::map<tracefs::EventName, std::uint64_t> ProbeMisses::so_far() const {
  std::map<tracefs::EventName, std::uint64_t> missed;
  for (const auto& [probe, now] : totals()) {
    const auto before = before_.find(probe);
    if (before == before_.end() || now.misses <= before->second.misses) continue;
    missed[probe] = now.misses - before->second.misses;
  }
  return missed;
}

/// The kernel adds up the two causes of a return probe's misses, so both are named.
base::Diagnostic ProbeMisses::warning(const tracefs::EventName& probe, const std::string& name,
                                      std::uint64_t missed) const {
  constexpr unsigned kLargestMaxActive = 4096;
  std::string hint =
      "no kprobe fires while its CPU handles another, so a function that tracing itself calls is "
      "best probed in its callers";
  const auto sites = tracefs_.probes().find(probe);
  if (sites != tracefs_.probes().end() && sites->second.front().is_return &&
      sites->second.front().max_active < kLargestMaxActive) {
    hint = fmt::format(
        "a return probe follows only its maxactive calls at once; one from 'kprobe add "
        "--max-active {}' follows the most\n{}",
        kLargestMaxActive, hint);
  }
  hint += hint_on_faults();
  return {.message = fmt::format("{} missed {} (in all tasks, traced or not)", name,
                                 base::counted(missed, "hit")),
          .hint = std::move(hint)};
}

}  // namespace trace::record
