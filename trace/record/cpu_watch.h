#pragma once
#include <set>
#include <vector>

#include "base/error.h"
#include "trace/record/event_set.h"

namespace trace::record {

/// Notices the CPUs that a capture stops covering, or never covered, as they go and come.
class CpuWatch {
 public:
  /// Both must outlive this.
  CpuWatch(const EventSet& events, const Target& target) : events_(events), target_(target) {}

  /// Looks for CPUs that have come online. Cheap enough for once a second.
  void look_for_new();
  /// Looks for CPUs that have been offline. It needs the tracker to be on.
  void look_for_stopped();
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const;

 private:
  const EventSet& events_;
  const Target& target_;
  std::set<int> uncovered_;
};

}  // namespace trace::record
