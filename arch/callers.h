#pragma once
#include <cstdint>
#include <vector>

#include "arch/instructions.h"
#include "elf/file.h"

// What the code around a function shows about it, where debuginfo says nothing.
namespace arch {

/// Whether one of the functions at `callers` calls `function` and reads its result. A compiler may
/// drop the result of a local function that no caller reads.
[[nodiscard]] bool is_result_read(const elf::File& file, std::uint64_t function,
                                  const std::vector<elf::Range>& callers);

/// The addresses that the code in `range` computes relative to itself. Those of an IFUNC's resolver
/// are the implementations that it chooses from.
[[nodiscard]] std::vector<std::uint64_t> addresses_taken(const elf::File& file, elf::Range range);

}  // namespace arch
