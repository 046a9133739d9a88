#pragma once
#include "arch/disassembler.h"
#include "arch/operations.h"

namespace arch::x86_64 {

/// Adds what the disassembler's current instruction does.
void describe_operation(const Disassembler& disassembler, Operation& operation);

}  // namespace arch::x86_64
