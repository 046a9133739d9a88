#pragma once
#include <cstdint>
#include <string>

namespace trace::script {

/// Where a sampled memory access found its data: "|OP LOAD|LVL L1 hit|SNP None|...".
[[nodiscard]] std::string describe_data_source(std::uint64_t bits);

}  // namespace trace::script
