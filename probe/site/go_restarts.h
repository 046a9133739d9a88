#pragma once
#include <cstdint>

#include "probe/target/target.h"

namespace probe {

/// Go's assembler makes several arm64 instructions of one that has a large constant or an address,
/// and builds that in a scratch register. The runtime starts such a sequence again if it preempts
/// the goroutine within it, so a probe on any but the last instruction can fire twice.
///
/// Gives the last instruction of the sequence at `address`, or `address` if there is none. No
/// variable changes between the two.
[[nodiscard]] std::uint64_t past_go_restart(std::uint64_t address, const Target& target);

}  // namespace probe
