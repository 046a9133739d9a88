#pragma once
#include <vector>

#include "base/error.h"
#include "tracefs/probes/listing.h"
#include "tracefs/tracefs.h"

namespace tracefs {

struct Removal {
  std::vector<EventName> removed;
  std::vector<base::Diagnostic> failures;  // An event that is in use stays whole.
  std::vector<base::Diagnostic> warnings;
};

/// Removes the probe events that match. A glob that names no group spares those of other tools.
/// Throws, before it removes any, if a name without wildcards matches none.
[[nodiscard]] Removal remove_probes(Tracefs& tracefs, const std::vector<EventPattern>& patterns,
                                    bool is_dry_run = false);

}  // namespace tracefs
