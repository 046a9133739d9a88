#include "elf/instructions.h"

#include <elf.h>

#include <algorithm>

#include "elf/disassembler.h"
#include "elf/symbols.h"

namespace elf {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kLongestInstruction = 15;

/// In a module, a jump to another section has a relocation in place of its distance.
void relocate_targets(const File& file, std::vector<Instruction>& instructions) {
  const Section* section = file.section_at(instructions.front().address);
  for (const Relocation& relocation : relocations(file, *section)) {
    const auto after =
        std::ranges::upper_bound(instructions, relocation.address, {}, &Instruction::address);
    if (after == instructions.begin()) continue;
    Instruction& instruction = *(after - 1);
    if (relocation.address >= instruction.end() || !instruction.target) continue;
    instruction.target = relocation.target;
    if (instruction.target && file.machine() == EM_X86_64) {
      *instruction.target += instruction.end() - relocation.address;
    }
  }
}

}  // namespace

std::vector<Instruction> decode(const File& file, Range range) {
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

bool is_return(const File& file, const Instruction& instruction) {
  if (instruction.flow != Flow::leave) return false;
  const std::string_view bytes = file.bytes_at(instruction.address, instruction.size);
  // Traps leave too. x86's ret may have a prefix, and arm64's go through x30.
  if (file.machine() == EM_X86_64) return bytes.ends_with('\xc3');
  return bytes == "\xc0\x03\x5f\xd6"sv;
}

unsigned landing_pad_size(const File& file, std::uint64_t address) {
  return file.machine() == EM_X86_64 && file.bytes_at(address, 4) == "\xf3\x0f\x1e\xfa"sv ? 4 : 0;
}

unsigned tracing_hook_size(const File& file, std::uint64_t function) {
  if (file.machine() == EM_X86_64) {
    // A function that makes a real call first would have to align the stack for it.
    const unsigned pad = landing_pad_size(file, function);
    const std::string_view next = file.bytes_at(function + pad, 5);
    return pad + (next.starts_with('\xe8') || next == "\x0f\x1f\x44\x00\x00"sv ? 5 : 0);
  }
  constexpr std::string_view kLandingPad = "\x5f\x24\x03\xd5"sv;
  constexpr std::string_view kNop = "\x1f\x20\x03\xd5"sv;
  unsigned size = file.bytes_at(function, 4) == kLandingPad ? 4 : 0;
  for (int count = 0; count < 2 && file.bytes_at(function + size, 4) == kNop; ++count) size += 4;
  return size;
}

bool is_padding(const File& file, const Instruction& instruction) {
  Disassembler disassembler(file.machine());
  disassembler.decode(file.bytes_at(instruction.address, instruction.size), instruction.address);
  const cs_insn* details = disassembler.current();
  return details != nullptr && (details->mnemonic == "nop"sv || details->mnemonic == "int3"sv);
}

std::uint64_t past_vector_instructions(const File& file, std::uint64_t address) {
  while (file.machine() == EM_X86_64 &&
         file.bytes_at(address, 1).find_first_of("\xc4\xc5\x62") == 0) {
    Disassembler disassembler(EM_X86_64);
    const auto instruction =
        disassembler.decode(file.bytes_at(address, kLongestInstruction), address);
    if (!instruction) break;
    const std::string_view operands = disassembler.current()->op_str;
    if (operands.substr(std::min<std::size_t>(operands.size(), 1), 2) != "mm" ||
        disassembler.current()->detail->x86.operands[0].type != X86_OP_REG)
      break;
    address = instruction->end();
  }
  return address;
}

FlowGraph::FlowGraph(const File& file, std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  for (const Range& range : ranges) {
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

}  // namespace elf
