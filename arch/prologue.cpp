#include "arch/prologue.h"

#include "arch/instruction_set.h"
#include "arch/prologue_state.h"

namespace arch {

/// Unoptimized code for `int f(int n)` starts like this, and its debuginfo puts n at rbp-4:
///
///     push rbp             rsp is CFA-16
///     mov  rbp, rsp        rbp is CFA-16
///     mov  [rbp-4], edi    a store of four bytes at CFA-20, from di
///
/// So what the debuginfo calls rbp-4 is, at the entry, in di.
Prologue read_prologue(const elf::File& file, std::uint64_t entry, std::uint64_t body) {
  constexpr std::uint64_t kMaxBytes = 1024;
  Disassembler disassembler(file.machine());
  PrologueState state(disassembler);
  Prologue prologue;
  if (body <= entry) prologue.frame_registers = state.stack_addresses();
  std::uint64_t at = entry + tracing_hook_size(file, entry);
  while (at - entry < kMaxBytes) {
    const std::optional<Instruction> instruction = disassembler.decode(file, at);
    if (disassembler.current() == nullptr || instruction->flow != Flow::next) break;
    disassembler.architecture().instruction_set.run_in_prologue(*disassembler.current(), state);
    at = instruction->end();
    if (at <= body) prologue.frame_registers = state.stack_addresses();
  }
  prologue.stores = state.stores();
  return prologue;
}

}  // namespace arch
