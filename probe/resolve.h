#pragma once
#include <string>
#include <vector>

#include "probe/plan.h"
#include "probe/spec/spec.h"
#include "probe/target/targets.h"

namespace probe {

struct Options {
  /// Only calls that are not inlined, which are those that a return probe sees.
  bool no_inlines = false;
  /// Allow variables that are known only by a register's value at entry: see probe/pairs.h.
  bool with_entry_values = false;
  /// A site whose values the engine refuses is left out, like one at which they are not live.
  OutputCheck check;
  /// For people to read. Values without a type that are gfp_t, fmode_t, f_flags or vm_flags are
  /// shown as flags, umode_t in octal, dev_t as 8:1 and in_addr as an address. A struct file *
  /// among $params or $vars becomes its path, if the engine can follow it.
  bool decodes_unasked = false;
};

struct Resolution {
  std::vector<Plan> plans;  // Their events have different names.
  std::vector<base::Diagnostic> warnings;
  std::vector<Skipped> skipped;
};

/// Never touches the kernel's probes. Throws if one of the specs gives no plan.
[[nodiscard]] Resolution resolve(const std::vector<Spec>& specs, Targets& targets,
                                 const Options& options = {});

}  // namespace probe
