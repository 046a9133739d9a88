#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "probe/target/target.h"

// The kernel's return probe puts the address of a trampoline in place of a return address. A
// program that reads its own stack dies of that, so its returns are taken where its code returns.
namespace probe {

enum class ReturnHazard : std::uint8_t { unwinds, switches_stacks, moves_stacks };

/// Why the kernel's return probe could crash this program, if it could.
[[nodiscard]] std::optional<ReturnHazard> return_hazard(const Target& program);

struct Exit {
  std::uint64_t address = 0;  // Of a return instruction.
  bool is_shared = false;     // It lies in another function, which a tail call leads to.
};

struct Exits {
  std::vector<Exit> all;
  /// Whether every return passes one of them. A jump to another file, or to a computed address,
  /// may be a tail call that does not.
  bool is_complete = true;
};

/// Where the function that holds `address` returns.
[[nodiscard]] Exits find_exits(const Target& program, std::uint64_t address);

}  // namespace probe
