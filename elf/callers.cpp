#include "elf/callers.h"

#include <elf.h>

#include <algorithm>
#include <map>
#include <set>

#include "elf/disassembler.h"

namespace elf {
namespace {

constexpr unsigned kResultRegister = 0;  // On both machines.
constexpr std::size_t kMaxSteps = 256;

/// Whether some path from `start` reads the result register before anything writes it.
bool reads_result(const File& file, std::uint64_t start) {
  Disassembler disassembler(file.machine());
  std::set<std::uint64_t> seen;
  for (std::vector<std::uint64_t> open = {start}; !open.empty() && seen.size() < kMaxSteps;) {
    const std::uint64_t at = open.back();
    open.pop_back();
    if (!seen.insert(at).second) continue;
    const auto instruction = disassembler.decode(file.bytes_at(at, 16), at);
    if (!instruction || disassembler.current() == nullptr) continue;
    const cs_insn& details = *disassembler.current();
    const std::string_view name = details.mnemonic;
    const Disassembler::Access access = disassembler.access();
    const bool writes = std::ranges::count(access.written, kResultRegister) > 0;
    // These name the register and do not depend on it.
    const bool ignores =
        name == "nop" || name == "push" ||
        ((name == "xor" || name == "sub" || name == "sbb") && file.machine() == EM_X86_64 &&
         details.detail->x86.operands[0].reg == details.detail->x86.operands[1].reg);
    if (!ignores && std::ranges::count(access.read, kResultRegister) > 0) return true;
    if (writes || instruction->flow == Flow::call) continue;
    if (instruction->falls_through()) open.push_back(instruction->end());
    if (instruction->target) open.push_back(*instruction->target);
  }
  return false;
}

}  // namespace

bool is_result_read(const File& file, std::uint64_t function, const std::vector<Range>& callers) {
  return std::ranges::any_of(callers, [&](const Range& caller) {
    return std::ranges::any_of(decode(file, caller), [&](const Instruction& instruction) {
      return instruction.flow == Flow::call && instruction.target == function &&
             reads_result(file, instruction.end());
    });
  });
}

std::vector<std::uint64_t> addresses_taken(const File& file, Range range) {
  std::set<std::uint64_t> found;
  std::map<unsigned, std::uint64_t> pages;  // arm64 forms an address in two steps.
  Disassembler disassembler(file.machine());
  for (const Instruction& instruction : decode(file, range)) {
    disassembler.decode(file.bytes_at(instruction.address, instruction.size), instruction.address);
    const cs_insn* details = disassembler.current();
    if (details == nullptr) continue;
    if (file.machine() == EM_X86_64) {
      const cs_x86_op& from = details->detail->x86.operands[1];
      if (details->id == X86_INS_LEA && from.mem.base == X86_REG_RIP) {
        found.insert(instruction.end() + from.mem.disp);
      }
      if (details->id == X86_INS_MOV && from.type == X86_OP_IMM) found.insert(from.imm);
      continue;
    }
    const cs_arm64_op* operands = details->detail->arm64.operands;
    if (details->id == ARM64_INS_ADR) found.insert(operands[1].imm);
    if (details->id == ARM64_INS_ADRP) pages[operands[0].reg] = operands[1].imm;
    if (details->id == ARM64_INS_ADD && operands[2].type == ARM64_OP_IMM &&
        pages.contains(operands[1].reg)) {
      found.insert(pages[operands[1].reg] + operands[2].imm);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace elf
