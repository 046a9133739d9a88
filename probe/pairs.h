#pragma once
#include <optional>
#include <set>
#include <vector>

#include "probe/resolve.h"

// A live command sees both ends of a call, so it can give what no one probe can: a return with its
// parameters and its duration, or a variable that is known only from a register's value at entry.
namespace probe {

/// An event, and perhaps a probe at the function's entry whose values join it. The two halves of a
/// call find each other by PlanSite::call.
struct Tap {
  Plan plan;
  std::optional<Plan> entry;
  /// The event is the end of the call. If `plan` is no return probe, its sites are the function's
  /// return instructions, and its outputs are already as they would be just after them.
  bool is_return = false;
  /// Some returns may pass unseen: by a tail call, or past the 64 nested calls that the kernel
  /// follows in a program.
  bool may_miss_returns = false;
  bool has_entry_first = false;  // The entry's values are shown before the others.
  bool is_watchpoint = false;    // Its events come from no place in the code: see watchpoint.h.

  [[nodiscard]] bool is_at_exits() const { return is_return && !plan.is_return; }
  /// The words of the entry that the outputs need, by their numbers for entry_word().
  [[nodiscard]] std::set<std::uint64_t> entry_registers() const;
};

struct Taps {
  std::vector<Tap> all;
  std::vector<base::Diagnostic> warnings;
  std::size_t skipped = 0;  // Places that a glob matched and that cannot be probed.
};

/// Like resolve(), with all that pairing allows. The last two are as in Options.
[[nodiscard]] Taps resolve_taps(const Spec& spec, Targets& targets, const OutputCheck& check,
                                bool decodes_unasked = false);

/// The values that a spec adds to a tracepoint, as a plan with one site. Its leaves of the kind
/// `argument` are the tracepoint's.
[[nodiscard]] Taps resolve_tracepoint(const Spec& spec, Targets& targets, bool decodes_unasked);

/// Gives a spec that names no values its function's parameters and a return's result, if it has
/// any.
void add_default_values(Spec& spec, Targets& targets, const OutputCheck& check);

/// Where a function will return to, at its first instruction or at one that returns.
[[nodiscard]] Expr return_address(unsigned machine);

}  // namespace probe
