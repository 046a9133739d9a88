#pragma once
#include <string>
#include <vector>

#include "why/inquiry.h"

namespace tests {

/// What the inquiry's probes would see, found by running `command` one instruction at a time. The
/// last hit is the root's return. The program must be at fixed addresses, and raise SIGSTOP where
/// the stepping is to begin.
[[nodiscard]] std::vector<why::Hit> step_through(const std::vector<std::string>& command,
                                                 why::Inquiry& inquiry);

}  // namespace tests
