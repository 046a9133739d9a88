#include "arch/instructions.h"

#include <algorithm>

#include "arch/disassembler.h"
#include "arch/instruction_set.h"
#include "elf/symbols.h"

namespace arch {
namespace {

const InstructionSet& instruction_set_of(const elf::File& file) {
  return of(file.machine()).instruction_set;
}

/// In a module, a jump to another section has a relocation in place of its distance.
void relocate_targets(const elf::File& file, std::vector<Instruction>& instructions) {
  const elf::Section* section = file.section_at(instructions.front().address);
  for (const elf::Relocation& relocation : relocations(file, *section)) {
    const auto after =
        std::ranges::upper_bound(instructions, relocation.address, {}, &Instruction::address);
    if (after == instructions.begin()) continue;
    Instruction& instruction = *(after - 1);
    if (relocation.address >= instruction.end() || !instruction.target) continue;
    instruction.target.reset();
    if (!relocation.target) continue;
    instruction.target = instruction_set_of(file).relocated_target(instruction, relocation.address,
                                                                   *relocation.target);
  }
}

}  // namespace

std::vector<Instruction> decode(const elf::File& file, elf::Range range) {
  std::vector<Instruction> instructions;
  if (range.end <= range.begin) return instructions;
  Disassembler disassembler(file.machine());
  const std::string_view bytes =
      file.bytes_at(range.begin, range.end - range.begin + kLongestInstruction);
  for (std::uint64_t at = range.begin; at < range.end; at = instructions.back().end()) {
    const auto instruction = disassembler.decode(bytes.substr(at - range.begin), at);
    if (!instruction) break;
    instructions.push_back(*instruction);
  }
  if (file.is_relocatable() && !instructions.empty()) relocate_targets(file, instructions);
  return instructions;
}

bool is_return(const elf::File& file, const Instruction& instruction) {
  // Traps leave too.
  return instruction.flow == Flow::leave &&
         instruction_set_of(file).is_return(file.bytes_at(instruction.address, instruction.size));
}

unsigned landing_pad_size(const elf::File& file, std::uint64_t address) {
  return instruction_set_of(file).landing_pad_size(file, address);
}

unsigned tracing_hook_size(const elf::File& file, std::uint64_t function) {
  return instruction_set_of(file).tracing_hook_size(file, function);
}

bool is_padding(const elf::File& file, const Instruction& instruction) {
  Disassembler disassembler(file.machine());
  disassembler.decode(file, instruction.address);
  if (disassembler.current() == nullptr) return false;
  const std::string_view name = disassembler.current()->mnemonic;
  return name == "nop" || name == "int3";
}

std::uint64_t first_uprobe_site(const elf::File& file, std::uint64_t function) {
  return instruction_set_of(file).first_uprobe_site(file, function);
}

const char* uprobe_barrier(const elf::File& file, std::uint64_t address) {
  return instruction_set_of(file).uprobe_barrier(file, address);
}

const char* kprobe_barrier(const elf::File& file, std::uint64_t address) {
  return instruction_set_of(file).kprobe_barrier(file, address);
}

FlowGraph::FlowGraph(const elf::File& file, std::vector<elf::Range> ranges) {
  std::ranges::sort(ranges, {}, &elf::Range::begin);
  for (const elf::Range& range : ranges) {
    const std::vector<Instruction> part = decode(file, range);
    if (range.begin < range.end && (part.empty() || part.back().end() < range.end)) {
      is_complete_ = false;
    }
    instructions_.insert(instructions_.end(), part.begin(), part.end());
  }
  predecessors_.resize(instructions_.size());
  for (std::size_t index = 0; index < instructions_.size(); ++index) {
    const Instruction& from = instructions_[index];
    const auto link = [&](std::uint64_t address) {
      if (const auto to = find(address)) predecessors_[*to].push_back(index);
    };
    if (from.falls_through()) link(from.end());
    if (from.target && from.flow != Flow::call) link(*from.target);
  }
}

std::optional<std::size_t> FlowGraph::find(std::uint64_t address) const {
  const auto found = std::ranges::lower_bound(instructions_, address, {}, &Instruction::address);
  if (found == instructions_.end() || found->address != address) return std::nullopt;
  return found - instructions_.begin();
}

}  // namespace arch
