#include "arch/operations.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "arch/disassembler.h"
#include "arch/instruction_set.h"
#include "base/byte_reader.h"

namespace arch {
namespace {

/// On each architecture, what a module relocates of a direct call or jump is its last four bytes.
void name_callees(const elf::File& file, std::vector<Operation>& operations) {
  const elf::Section* section = nullptr;
  std::map<std::uint64_t, std::string_view> symbols;
  for (Operation& operation : operations) {
    if (section == nullptr || !section->contains(operation.address)) {
      section = file.section_at(operation.address);
      for (const elf::Relocation& each : relocations(file, *section))
        symbols[each.address] = each.symbol;
    }
    const auto found = symbols.find(operation.end() - 4);
    const bool is_direct = operation.destination.kind == Operand::Kind::immediate;
    if (found != symbols.end() && is_direct) operation.callee = found->second;
  }
}

/// Each entry of these tables starts with two distances, each from its own place.
std::vector<HiddenEdge> read_edges(const elf::File& file, elf::Range table, unsigned entry_size) {
  const std::string_view bytes = file.bytes_at(table.begin, table.end - table.begin);
  std::map<std::uint64_t, std::uint64_t> relocated;
  if (const elf::Section* section =
          file.is_relocatable() && !bytes.empty() ? file.section_at(table.begin) : nullptr) {
    for (const elf::Relocation& each : relocations(file, *section))
      relocated[each.address] = each.target.value_or(0);
  }
  const auto follow = [&](std::size_t offset) {
    const std::uint64_t place = table.begin + offset;
    return file.is_relocatable() ? relocated[place]
                                 : place + base::load<std::int32_t>(&bytes[offset]);
  };
  std::vector<HiddenEdge> edges;
  for (std::size_t at = 0; at + entry_size <= bytes.size(); at += entry_size)
    edges.push_back({follow(at), follow(at + 4)});
  return edges;
}

/// An entry of the table of BUG() and WARN() starts with the distance to its trap. Its size depends
/// on the kernel's configuration, and is the one with which the first entries lead to traps.
void add_dead_ends(const elf::File& file, elf::Range table, Disassembler& disassembler,
                   std::vector<HiddenEdge>& edges) {
  constexpr std::size_t kSample = 16;
  constexpr std::uint16_t kOnlyWarns = 1;
  constexpr std::array<std::pair<unsigned, unsigned>, 3> kLayouts = {{{12, 10}, {16, 14}, {8, 4}}};
  const auto is_trap = [&](const HiddenEdge& entry) {
    const std::optional<Instruction> one = disassembler.decode(file, entry.from);
    return one && one->flow == Flow::trap;
  };
  for (const auto& [size, flags_offset] : kLayouts) {
    const std::vector<HiddenEdge> entries = read_edges(file, table, size);
    const auto sample = std::span(entries).first(std::min(entries.size(), kSample));
    if (4 * std::ranges::count_if(sample, is_trap) <= 3 * std::ssize(sample)) continue;
    const std::string_view bytes = file.bytes_at(table.begin, table.end - table.begin);
    for (std::size_t index = 0; index < entries.size(); ++index) {
      if ((base::load<std::uint16_t>(&bytes[index * size + flags_offset]) & kOnlyWarns) == 0)
        edges.push_back({entries[index].from, 0, HiddenEdge::Kind::dead_end});
    }
    return;
  }
}

}  // namespace

std::vector<Operation> decode_operations(const elf::File& file, const FlowGraph& graph) {
  Disassembler disassembler(file.machine());
  const InstructionSet& set = disassembler.architecture().instruction_set;
  std::vector<Operation> operations;
  for (const Instruction& instruction : graph.instructions()) {
    Operation& operation = operations.emplace_back();
    static_cast<Instruction&>(operation) = instruction;
    set.describe(file, disassembler, operation);
  }
  if (file.is_relocatable()) name_callees(file, operations);
  return operations;
}

SystemCallFrame system_call_frame(unsigned machine) {
  return of(machine).instruction_set.system_call_frame();
}

std::string_view status_register(unsigned machine) {
  return of(machine).instruction_set.status_register();
}

Flags flags_in(unsigned machine, std::uint64_t status) {
  return of(machine).instruction_set.flags_in(status);
}

std::vector<HiddenEdge> hidden_edges(const elf::File& file, const elf::SymbolTable& symbols) {
  constexpr unsigned kJumpEntrySize = 16;
  constexpr unsigned kExceptionEntrySize = 12;
  constexpr unsigned kAlternativeSize = 12;
  const auto range_of = [&](std::string_view name) {
    if (const elf::Section* section = file.section(name))
      return elf::Range{section->address, section->address + section->size};
    const auto start = symbols.address_of("__start_" + std::string(name));
    const auto stop = symbols.address_of("__stop_" + std::string(name));
    return start && stop ? elf::Range{*start, *stop} : elf::Range();
  };
  std::vector<HiddenEdge> edges = read_edges(file, range_of("__jump_table"), kJumpEntrySize);
  for (const HiddenEdge& edge : read_edges(file, range_of("__ex_table"), kExceptionEntrySize))
    edges.push_back({edge.from, edge.to, HiddenEdge::Kind::fault});
  Disassembler disassembler(file.machine());
  add_dead_ends(file, range_of("__bug_table"), disassembler, edges);
  if (disassembler.architecture().instruction_set.has_alternative_jumps()) {
    // An alternative names an instruction and what may replace it. Either can be a jump.
    for (const auto& [original, replacement, kind] :
         read_edges(file, range_of(".altinstructions"), kAlternativeSize)) {
      for (const std::uint64_t address : {original, replacement}) {
        const std::optional<Instruction> one = disassembler.decode(file, address);
        if (one && one->flow == Flow::jump && one->target)
          edges.push_back({original, *one->target});
      }
    }
  }
  std::ranges::sort(edges, {}, &HiddenEdge::from);
  return edges;
}

}  // namespace arch
