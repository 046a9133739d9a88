#pragma once
#include <array>
#include <cstdint>

namespace arch {

/// What a system call's struct pt_regs still says at its end. All places are offsets in that.
struct SystemCallFrame {
  int number = 0;  // An int.
  std::array<int, 2> arguments{};
  /// The call is a 32-bit program's if the word at `mode` has `narrow_bits` under `mode_mask`.
  int mode = 0;
  std::uint64_t mode_mask = 0;
  std::uint64_t narrow_bits = 0;
};

[[nodiscard]] SystemCallFrame system_call_frame(unsigned machine);

}  // namespace arch
