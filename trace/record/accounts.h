#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"

namespace trace::record {

/// What became of a capture's events.
struct Accounts {
  struct Tally {
    std::uint64_t count = 0;  // As the kernel counted it.
    std::uint64_t lost = 0;
    std::uint64_t missed = 0;
  };

  std::uint64_t samples = 0;
  std::uint64_t lost = 0;          // Samples for which a ring had no room, or that the CPU dropped.
  std::uint64_t missed = 0;        // Hits of kprobes, by anyone, that the kernel passed over.
  bool misses_are_known = true;    // Otherwise the kernel may have passed over more.
  std::vector<Tally> by_event;     // In the order of the plan.
  bool overwritten = false;        // A flight recorder dropped older samples.
  std::uint64_t better_pages = 0;  // A size of ring that might have lost none; 0 if none would.
  std::vector<base::Diagnostic> warnings;  // What could not be seen or counted, with the cure.
  /// Why a run may have seen nothing, and what has been ruled out; see Checks::summary.
  std::string checked;

  [[nodiscard]] bool saw_nothing() const {
    for (const Tally& tally : by_event) {
      if (tally.count > 0) return false;
    }
    return samples == 0 && lost == 0 && missed == 0;
  }
};

}  // namespace trace::record
