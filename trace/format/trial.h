#pragma once
#include <cstddef>
#include <functional>
#include <vector>

namespace trace::format {

/// Calls `attempt` in a child process with each number below `count`, and returns those for which
/// it crashed or did not return within seconds. It takes one child, and one more for each of them.
[[nodiscard]] std::vector<std::size_t> fatal_attempts(
    std::size_t count, const std::function<void(std::size_t)>& attempt);

}  // namespace trace::format
