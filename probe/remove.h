#pragma once
#include <vector>

#include "base/error.h"
#include "probe/listing.h"
#include "tracefs/tracefs.h"

namespace probe {

struct Removal {
  std::vector<tracefs::EventName> removed;
  std::vector<base::Diagnostic> failures;  // An event that is in use stays whole.
  std::vector<base::Diagnostic> warnings;
};

/// Removes the probe events that match. A glob that names no group spares those of other tools.
/// Throws, before it removes any, if a name without wildcards matches none.
[[nodiscard]] Removal remove_probes(tracefs::Tracefs& tracefs,
                                    const std::vector<EventPattern>& patterns,
                                    bool is_dry_run = false);

}  // namespace probe
