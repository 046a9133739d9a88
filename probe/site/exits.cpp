#include "probe/site/exits.h"

#include <algorithm>

#include "arch/instructions.h"

namespace probe {
namespace {

/// Whether the program defines or imports the function.
bool uses_function(const Target& program, std::string_view name) {
  const elf::Section* imports = program.code()->section(".dynstr");
  const std::string_view names = imports == nullptr ? "" : program.code()->contents(*imports);
  return names.find(name) != std::string_view::npos || !program.symbols().named(name).empty();
}

}  // namespace

std::optional<ReturnHazard> return_hazard(const Target& program) {
  if (program.is_go()) return ReturnHazard::moves_stacks;
  for (const std::string_view name : {"__cxa_throw", "__gxx_personality_v0", "libstdc++.so",
                                      "libc++.so", "rust_eh_personality"}) {
    if (uses_function(program, name)) return ReturnHazard::unwinds;
  }
  if (uses_function(program, "swapcontext")) return ReturnHazard::switches_stacks;
  return std::nullopt;
}

/// Reads the function from end to end, and then each function that one of its jumps leads to: its
/// own cold part, or the callee of a tail call.
Exits find_exits(const Target& program, std::uint64_t address) {
  constexpr std::size_t kMaxFunctions = 32;
  const std::optional<elf::Symbol> own = program.symbols().function_at(address);
  if (!own || own->size == 0) return {.is_complete = false};
  Exits exits;
  std::vector<elf::Symbol> functions = {*own};
  const auto follow = [&](std::optional<std::uint64_t> target) {
    const auto callee = target ? program.symbols().function_at(*target) : std::nullopt;
    if (callee && std::ranges::count(functions, callee->address, &elf::Symbol::address) > 0) return;
    if (callee && callee->size > 0 && functions.size() < kMaxFunctions) {
      functions.push_back(*callee);
    } else {
      exits.is_complete = false;
    }
  };
  for (std::size_t index = 0; index < functions.size(); ++index) {
    const elf::Range range{functions[index].address,
                           functions[index].address + functions[index].size};
    const std::vector<arch::Instruction> code = arch::decode(*program.code(), range);
    if (code.empty() || code.back().end() < range.end) exits.is_complete = false;
    for (const arch::Instruction& instruction : code) {
      if (arch::is_return(*program.code(), instruction)) {
        exits.all.push_back({instruction.address, index > 0});
      } else if (instruction.flow == arch::Flow::jump || instruction.flow == arch::Flow::branch) {
        if (!instruction.target || !range.contains(*instruction.target)) follow(instruction.target);
      }
    }
  }
  return exits;
}

}  // namespace probe
