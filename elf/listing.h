#pragma once
#include <string>
#include <vector>

#include "elf/instructions.h"

namespace elf {

struct ListedInstruction : Instruction {
  std::string text;  // "mov    rax, qword ptr [rdi + 8]"
};

/// The instructions of `range` with their text. A byte that starts none is listed as "(bad)".
[[nodiscard]] std::vector<ListedInstruction> list_instructions(const File& file, Range range);

}  // namespace elf
