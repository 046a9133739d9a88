#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "why/code.h"

// From the probes that fired during a call to the instructions that it ran.
namespace why {

/// One firing of a probed node.
struct NodeHit {
  Place place = 0;
  /// The flags; for an indirect call or jump, its target as the file counts addresses.
  std::uint64_t value = 0;
};

struct Step {
  Place place = 0;
  std::uint32_t node_hits = 0;  // How many the call has had, with this step's own.
};

using Route = std::vector<Step>;

struct Routes {
  std::vector<Route> all;
  bool is_cut = false;  // The search has left some untried.
};

/// The ways from the function's entry to an exit that agree with `node_hits`. There are several
/// where no probe can sit, as at a static key, and none if the hits make no sense.
///
/// They are the first way that was found and those that differ from it in one stretch.
[[nodiscard]] Routes routes_through(const Code& code, const std::vector<NodeHit>& node_hits);

}  // namespace why
