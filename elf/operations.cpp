#include "elf/operations.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/byte_reader.h"
#include "base/error.h"
#include "elf/disassembler.h"

namespace elf {
namespace {

using Kind = Operation::Kind;

constexpr unsigned kGeneralRegisters = 16;
constexpr std::uint64_t kCarry = 1 << 0, kParity = 1 << 2, kZero = 1 << 6, kSign = 1 << 7,
                        kOverflow = 1 << 11;

Kind kind_of(unsigned id) {
  static const std::map<unsigned, Kind> kinds = {
      {X86_INS_MOV, Kind::move},           {X86_INS_MOVABS, Kind::move},
      {X86_INS_MOVZX, Kind::move},         {X86_INS_MOVSX, Kind::sign_extend},
      {X86_INS_MOVSXD, Kind::sign_extend}, {X86_INS_CDQE, Kind::sign_extend},
      {X86_INS_LEA, Kind::address},        {X86_INS_ADD, Kind::add},
      {X86_INS_SUB, Kind::subtract},       {X86_INS_AND, Kind::bit_and},
      {X86_INS_OR, Kind::bit_or},          {X86_INS_XOR, Kind::bit_xor},
      {X86_INS_NEG, Kind::negate},         {X86_INS_CMP, Kind::compare},
      {X86_INS_TEST, Kind::test},          {X86_INS_SBB, Kind::from_flags},
      {X86_INS_ADC, Kind::from_flags},     {X86_INS_PUSH, Kind::push},
      {X86_INS_PUSHFQ, Kind::push},        {X86_INS_POP, Kind::pop},
      {X86_INS_POPFQ, Kind::pop},          {X86_INS_LEAVE, Kind::leave}};
  const auto found = kinds.find(id);
  return found == kinds.end() ? Kind::other : found->second;
}

Operand convert(const cs_x86_op& raw, const Disassembler& disassembler) {
  const auto general = [&](unsigned id) -> std::optional<unsigned> {
    const std::optional<Register> found = disassembler.to_register(id);
    if (!found || found->number >= kGeneralRegisters || found->shift != 0) return std::nullopt;
    return found->number;
  };
  if (raw.type == X86_OP_REG) return {Operand::Kind::in_register, raw.size, general(raw.reg)};
  if (raw.type == X86_OP_IMM) return {Operand::Kind::immediate, raw.size, {}, raw.imm};
  const bool is_simple = raw.mem.index == X86_REG_INVALID && raw.mem.segment == X86_REG_INVALID;
  return {Operand::Kind::memory, raw.size, is_simple ? general(raw.mem.base) : std::nullopt,
          raw.mem.disp};
}

void read_condition(const cs_x86& x86, Operation& operation) {
  const bool is_long = x86.opcode[0] == 0x0f;
  const unsigned code = x86.opcode[is_long ? 1 : 0];
  if (code >> 4 == (is_long ? 8 : 7)) operation.condition = code & 15;
  if (is_long && code >> 4 == 9) operation.kind = Kind::from_flags;
  if (is_long && code >> 4 == 4) {
    operation.kind = Kind::conditional_move;
    operation.condition = code & 15;
  }
}

void describe(const Disassembler& disassembler, Operation& operation) {
  constexpr std::int64_t kCanaryOffset = 0x28;
  const cs_insn& instruction = *disassembler.current();
  const cs_x86& x86 = instruction.detail->x86;
  operation.kind = kind_of(instruction.id);
  if (x86.op_count > 0) operation.destination = convert(x86.operands[0], disassembler);
  if (x86.op_count > 1) operation.source = convert(x86.operands[1], disassembler);
  if (instruction.id == X86_INS_CDQE) {
    operation.destination = {Operand::Kind::in_register, 8, 0};
    operation.source = {Operand::Kind::in_register, 4, 0};
  }
  read_condition(x86, operation);
  operation.is_nop = instruction.id == X86_INS_NOP;
  if (operation.is_nop) return;
  operation.is_indexed = operation.destination.kind == Operand::Kind::memory &&
                         x86.operands[0].mem.index != X86_REG_INVALID;
  Disassembler::Access access = disassembler.access();
  for (auto* list : {&access.read, &access.written}) {
    std::erase_if(*list, [](unsigned number) { return number >= kGeneralRegisters; });
  }
  operation.read = std::move(access.read);
  operation.written = std::move(access.written);
  operation.is_wide_exchange =
      instruction.id == X86_INS_CMPXCHG8B || instruction.id == X86_INS_CMPXCHG16B;
  // Capstone 4 leaves out both of these for cmpxchg, and the flags for some with a lock prefix.
  if (instruction.id == X86_INS_CMPXCHG) operation.written.push_back(0);
  const std::uint16_t* implicit = instruction.detail->regs_write;
  const bool to_memory = operation.destination.kind == Operand::Kind::memory;
  operation.writes_memory = to_memory && operation.flow == Flow::next;
  operation.writes_flags =
      std::count(implicit, implicit + instruction.detail->regs_write_count, X86_REG_EFLAGS) > 0 ||
      x86.prefix[0] == X86_PREFIX_LOCK || instruction.id == X86_INS_CMPXCHG;
  operation.reads_canary = x86.op_count == 2 && x86.operands[1].type == X86_OP_MEM &&
                           x86.operands[1].mem.segment != X86_REG_INVALID &&
                           x86.operands[1].mem.base == X86_REG_INVALID &&
                           x86.operands[1].mem.disp == kCanaryOffset;
}

void name_callees(const File& file, std::vector<Operation>& operations) {
  const Section* section = nullptr;
  std::map<std::uint64_t, std::string_view> symbols;
  for (Operation& operation : operations) {
    if (section == nullptr || !section->contains(operation.address)) {
      section = file.section_at(operation.address);
      for (const Relocation& each : relocations(file, *section))
        symbols[each.address] = each.symbol;
    }
    const auto found = symbols.find(operation.end() - 4);
    const bool is_direct = operation.destination.kind == Operand::Kind::immediate;
    if (found != symbols.end() && is_direct && operation.flow != Flow::next)
      operation.callee = found->second;
  }
}

/// Each entry of these tables starts with two distances, each from its own place.
void add_edges(const File& file, Range table, unsigned entry_size, bool is_fault,
               std::vector<HiddenEdge>& edges) {
  const std::string_view bytes = file.bytes_at(table.begin, table.end - table.begin);
  std::map<std::uint64_t, std::uint64_t> relocated;
  if (const Section* section = file.is_relocatable() ? file.section_at(table.begin) : nullptr) {
    for (const Relocation& each : relocations(file, *section))
      relocated[each.address] = each.target.value_or(0);
  }
  const auto follow = [&](std::size_t offset) {
    const std::uint64_t place = table.begin + offset;
    return file.is_relocatable() ? relocated[place]
                                 : place + base::load<std::int32_t>(&bytes[offset]);
  };
  for (std::size_t at = 0; at + entry_size <= bytes.size(); at += entry_size) {
    edges.push_back({follow(at), follow(at + 4), is_fault});
  }
}

}  // namespace

std::vector<Operation> decode_operations(const File& file, const FlowGraph& graph) {
  if (file.machine() != EM_X86_64)
    throw base::Error({.message = "only x86-64 code can be followed"});
  Disassembler disassembler(file.machine());
  std::vector<Operation> operations;
  for (const Instruction& instruction : graph.instructions()) {
    Operation& operation = operations.emplace_back();
    static_cast<Instruction&>(operation) = instruction;
    if (disassembler.decode(file.bytes_at(instruction.address, instruction.size),
                            instruction.address)) {
      describe(disassembler, operation);
    }
  }
  if (file.is_relocatable()) name_callees(file, operations);
  return operations;
}

bool condition_holds(unsigned condition, std::uint64_t flags) {
  const auto has = [&](std::uint64_t flag) { return (flags & flag) != 0; };
  const bool less = has(kSign) != has(kOverflow);
  // Each odd code is the opposite of the one before it.
  const std::array tests = {has(kOverflow), has(kCarry),  has(kZero), has(kCarry | kZero),
                            has(kSign),     has(kParity), less,       less || has(kZero)};
  return tests[condition / 2] != (condition % 2 == 1);
}

std::uint64_t flags_after(Kind kind, std::uint64_t left, std::uint64_t right, unsigned size) {
  const unsigned spare = 64 - 8 * size;
  left <<= spare;
  right <<= spare;
  const bool subtracts = kind == Kind::compare;
  const std::uint64_t result = subtracts ? left - right : left & right;
  return (result == 0 ? kZero : 0) | (result >> 63 != 0 ? kSign : 0) |
         (std::popcount(result >> spare & 0xff) % 2 == 0 ? kParity : 0) |
         (subtracts && left < right ? kCarry : 0) |
         (subtracts && ((left ^ right) & (left ^ result)) >> 63 != 0 ? kOverflow : 0);
}

std::vector<HiddenEdge> hidden_edges(const File& file, const SymbolTable& symbols) {
  constexpr unsigned kJumpEntrySize = 16, kExceptionEntrySize = 12;
  const auto range_of = [&](std::string_view name) {
    if (const Section* section = file.section(name))
      return Range{section->address, section->address + section->size};
    const auto start = symbols.address_of("__start_" + std::string(name));
    const auto stop = symbols.address_of("__stop_" + std::string(name));
    return start && stop ? Range{*start, *stop} : Range();
  };
  std::vector<HiddenEdge> edges;
  add_edges(file, range_of("__jump_table"), kJumpEntrySize, false, edges);
  add_edges(file, range_of("__ex_table"), kExceptionEntrySize, true, edges);
  std::ranges::sort(edges, {}, &HiddenEdge::from);
  return edges;
}

}  // namespace elf
