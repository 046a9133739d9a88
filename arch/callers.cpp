#include "arch/callers.h"

#include <algorithm>
#include <set>

#include "arch/disassembler.h"
#include "arch/instruction_set.h"

namespace arch {
namespace {

constexpr std::size_t kMaxSteps = 256;

/// Whether some path from `start` reads the result register before anything writes it.
bool reads_result(const elf::File& file, std::uint64_t start) {
  Disassembler disassembler(file.machine());
  const Architecture& architecture = disassembler.architecture();
  std::set<std::uint64_t> seen;
  std::vector<std::uint64_t> pending = {start};
  while (!pending.empty() && seen.size() < kMaxSteps) {
    const std::uint64_t at = pending.back();
    pending.pop_back();
    if (!seen.insert(at).second) continue;
    const auto instruction = disassembler.decode(file, at);
    if (!instruction || disassembler.current() == nullptr) continue;

    const Disassembler::Access access = disassembler.access();
    const bool reads = std::ranges::count(access.read, architecture.result_register) > 0;
    const bool writes = std::ranges::count(access.written, architecture.result_register) > 0;
    // These name the register and do not depend on it. A push of it only aligns the stack.
    const std::string_view name = disassembler.current()->mnemonic;
    const bool ignores_value = name == "nop" || name == "push" ||
                               architecture.instruction_set.is_zeroing(*disassembler.current());
    if (reads && !ignores_value) return true;
    if (writes || instruction->flow == Flow::call) continue;
    if (instruction->falls_through()) pending.push_back(instruction->end());
    if (instruction->target) pending.push_back(*instruction->target);
  }
  return false;
}

}  // namespace

bool is_result_read(const elf::File& file, std::uint64_t function,
                    const std::vector<elf::Range>& callers) {
  return std::ranges::any_of(callers, [&](const elf::Range& caller) {
    return std::ranges::any_of(decode(file, caller), [&](const Instruction& instruction) {
      return instruction.flow == Flow::call && instruction.target == function &&
             reads_result(file, instruction.end());
    });
  });
}

std::vector<std::uint64_t> addresses_taken(const elf::File& file, elf::Range range) {
  std::vector<std::uint64_t> found =
      of(file.machine()).instruction_set.addresses_taken(file, range);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace arch
