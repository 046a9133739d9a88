#pragma once
#include <cstdint>

#include "arch/operations.h"

namespace arch::arm64 {

/// Adds what the instruction `word` does. `operation` has its flow already.
void describe_operation(std::uint32_t word, Operation& operation);

/// From the four bits N, Z, C and V.
[[nodiscard]] Flags flags_from_nzcv(unsigned nzcv);

}  // namespace arch::arm64
