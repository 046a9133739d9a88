#pragma once
#include <string>
#include <vector>

#include "tracefs/tracefs.h"

namespace trace::analysis {

/// What has to be recorded for an analysis.
struct Needs {
  std::vector<tracefs::EventName> any_of;  // The kernel must have at least one of these.
  std::vector<tracefs::EventName> also;    // These are taken if it has them.
  std::string cure;                        // For a kernel that has none of the first.
  bool stacks = false;

  /// The events to record on this kernel. Throws if it lacks what is needed.
  [[nodiscard]] std::vector<tracefs::EventName> events_in(const tracefs::Tracefs& tracefs) const;
};

[[nodiscard]] Needs sched_needs();
[[nodiscard]] Needs timechart_needs();
[[nodiscard]] Needs lock_needs();
[[nodiscard]] Needs kmem_needs();

}  // namespace trace::analysis
