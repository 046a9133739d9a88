#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "elf/file.h"

namespace arch {

/// What a function's first instructions do with its arguments.
///
/// Debuginfo often places a parameter in the function's frame, where it arrives only after these
/// instructions. A probe at the entry must read it from where they take it. Offsets count from the
/// caller's stack pointer (the CFA).
struct Prologue {
  struct Store {
    std::int64_t offset = 0;
    unsigned size = 0;
    /// What the register held at entry, or the caller's stack at this offset. With neither, the
    /// value is unknown.
    std::optional<unsigned> from_register;
    std::optional<std::int64_t> from_stack;
  };

  std::vector<Store> stores;  // In the order in which they happen.
  /// The registers that point into the stack once the frame is set up.
  std::map<unsigned, std::int64_t> frame_registers;
};

/// Follows the code from `entry` to its first jump or call. The frame counts as set up at `body`.
[[nodiscard]] Prologue read_prologue(const elf::File& file, std::uint64_t entry,
                                     std::uint64_t body);

}  // namespace arch
