#pragma once
#include <string>
#include <vector>

#include "arch/instructions.h"

namespace arch {

/// Only x86 has two.
enum class Syntax : std::uint8_t { intel, att };

struct ListedInstruction : Instruction {
  std::string text;  // "mov    rax, qword ptr [rdi + 8]"
};

/// The instructions of `range` with their text. A byte that starts none is listed as "(bad)".
[[nodiscard]] std::vector<ListedInstruction> list_instructions(const elf::File& file,
                                                               elf::Range range,
                                                               Syntax syntax = Syntax::intel);

}  // namespace arch
