#pragma once
#include <cstdint>
#include <string>

namespace trace::script {

/// "512ns", "1.05ms", "2.00s"
[[nodiscard]] std::string duration_text(std::uint64_t nanoseconds);

}  // namespace trace::script
