#include "arch/listing.h"

#include <fmt/core.h>

#include "arch/disassembler.h"
#include "base/text.h"

namespace arch {

std::vector<ListedInstruction> list_instructions(const elf::File& file, elf::Range range,
                                                 Syntax syntax) {
  Disassembler disassembler(file.machine());
  if (syntax == Syntax::att) disassembler.use_att_syntax();
  range.end = range.begin + file.bytes_at(range.begin, range.end - range.begin).size();
  std::vector<ListedInstruction> listing;
  for (std::uint64_t at = range.begin; at < range.end; at = listing.back().end()) {
    const std::vector<Instruction> run = decode(file, {at, range.end});
    if (run.empty()) listing.push_back({{.address = at, .size = 1}, "(bad)"});
    for (const Instruction& instruction : run) {
      disassembler.decode(file, instruction.address);
      const cs_insn* known = disassembler.current();
      const std::string text =
          known != nullptr ? fmt::format("{:<6} {}", known->mnemonic, known->op_str) : "(bad)";
      listing.push_back({instruction, std::string(base::trim(text))});
    }
  }
  return listing;
}

}  // namespace arch
