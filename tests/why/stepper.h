#pragma once
#include <deque>
#include <string>
#include <vector>

#include "why/probe_point.h"

namespace tests {

/// What probes at `points` would see, found by running `command` one instruction at a time. The
/// program must be at fixed addresses, and raise SIGSTOP where the stepping is to begin.
[[nodiscard]] std::vector<why::Hit> step_through(const std::vector<std::string>& command,
                                                 const std::deque<why::ProbePoint>& points);

}  // namespace tests
