#include "arch/x86_64/operations.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "arch/disassembler.h"
#include "base/byte_reader.h"
#include "base/error.h"

namespace arch::x86_64 {
namespace {

using Kind = Operation::Kind;

// The bits of the flags register.
constexpr std::uint64_t kCarry = 1 << 0;
constexpr std::uint64_t kParity = 1 << 2;
constexpr std::uint64_t kZero = 1 << 6;
constexpr std::uint64_t kSign = 1 << 7;
constexpr std::uint64_t kOverflow = 1 << 11;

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
    if (!found || found->number >= kGeneralRegisterCount || found->shift != 0) return std::nullopt;
    return found->number;
  };
  if (raw.type == X86_OP_REG) return {Operand::Kind::in_register, raw.size, general(raw.reg)};
  if (raw.type == X86_OP_IMM) return {Operand::Kind::immediate, raw.size, {}, raw.imm};
  const bool is_simple = raw.mem.index == X86_REG_INVALID && raw.mem.segment == X86_REG_INVALID;
  return {Operand::Kind::memory, raw.size, is_simple ? general(raw.mem.base) : std::nullopt,
          raw.mem.disp};
}

/// The opcodes of jcc, cmovcc and setcc come in rows of sixteen, one for each condition code.
void read_condition(const cs_x86& x86, Operation& operation) {
  constexpr unsigned kTwoByteEscape = 0x0f;
  constexpr unsigned kShortJumps = 0x70;
  constexpr unsigned kConditionalMoves = 0x40;  // These three rows follow the escape.
  constexpr unsigned kNearJumps = 0x80;
  constexpr unsigned kSets = 0x90;
  const bool is_escaped = x86.opcode[0] == kTwoByteEscape;
  const unsigned opcode = x86.opcode[is_escaped ? 1 : 0];
  const unsigned row = opcode & 0xf0;
  const unsigned condition = opcode & 0x0f;
  if (row == (is_escaped ? kNearJumps : kShortJumps)) operation.condition = condition;
  if (is_escaped && row == kSets) operation.kind = Kind::from_flags;
  if (is_escaped && row == kConditionalMoves) {
    operation.kind = Kind::conditional_move;
    operation.condition = condition;
  }
}

/// The stack protector's canary lies at a fixed place in the thread's or the CPU's segment.
bool is_canary(const cs_x86_op& operand) {
  constexpr std::int64_t kCanaryOffset = 0x28;
  return operand.type == X86_OP_MEM && operand.mem.segment != X86_REG_INVALID &&
         operand.mem.base == X86_REG_INVALID && operand.mem.disp == kCanaryOffset;
}

void describe_effects(const Disassembler& disassembler, Operation& operation) {
  const cs_insn& instruction = *disassembler.current();
  const cs_detail& detail = *instruction.detail;
  const auto is_not_general = [](unsigned number) { return number >= kGeneralRegisterCount; };
  Disassembler::Access access = disassembler.access();
  operation.read = std::move(access.read);
  operation.written = std::move(access.written);
  std::erase_if(operation.read, is_not_general);
  std::erase_if(operation.written, is_not_general);
  operation.writes_memory =
      operation.destination.kind == Operand::Kind::memory && operation.flow == Flow::next;
  operation.writes_flags =
      std::count(detail.regs_write, detail.regs_write + detail.regs_write_count, X86_REG_EFLAGS) >
      0;
  // Capstone 4 leaves out the flags for some with a lock prefix, and both of these for cmpxchg.
  if (detail.x86.prefix[0] == X86_PREFIX_LOCK) operation.writes_flags = true;
  if (instruction.id == X86_INS_CMPXCHG) {
    operation.written.push_back(kAx);
    operation.writes_flags = true;
  }
}

void describe(const Disassembler& disassembler, Operation& operation) {
  const cs_insn& instruction = *disassembler.current();
  const cs_x86& x86 = instruction.detail->x86;
  operation.kind = kind_of(instruction.id);
  if (x86.op_count > 0) operation.destination = convert(x86.operands[0], disassembler);
  if (x86.op_count > 1) operation.source = convert(x86.operands[1], disassembler);
  if (instruction.id == X86_INS_CDQE) {
    operation.destination = {Operand::Kind::in_register, 8, kAx};
    operation.source = {Operand::Kind::in_register, 4, kAx};
  }
  read_condition(x86, operation);
  operation.is_nop = instruction.id == X86_INS_NOP;
  if (operation.is_nop) return;
  operation.is_indexed = operation.destination.kind == Operand::Kind::memory &&
                         x86.operands[0].mem.index != X86_REG_INVALID;
  operation.is_wide_exchange =
      instruction.id == X86_INS_CMPXCHG8B || instruction.id == X86_INS_CMPXCHG16B;
  operation.reads_canary = x86.op_count == 2 && is_canary(x86.operands[1]);
  describe_effects(disassembler, operation);
}

/// A direct call or jump ends in a distance of four bytes, which is what a module relocates.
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
    if (found != symbols.end() && is_direct && operation.flow != Flow::next)
      operation.callee = found->second;
  }
}

/// Each entry of these tables starts with two distances, each from its own place.
void add_edges(const elf::File& file, elf::Range table, unsigned entry_size, bool is_fault,
               std::vector<HiddenEdge>& edges) {
  const std::string_view bytes = file.bytes_at(table.begin, table.end - table.begin);
  std::map<std::uint64_t, std::uint64_t> relocated;
  if (const elf::Section* section =
          file.is_relocatable() ? file.section_at(table.begin) : nullptr) {
    for (const elf::Relocation& each : relocations(file, *section))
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

std::vector<Operation> decode_operations(const elf::File& file, const FlowGraph& graph) {
  if (file.machine() != EM_X86_64)
    throw base::Error({.message = "only x86-64 code can be followed"});
  Disassembler disassembler(file.machine());
  std::vector<Operation> operations;
  for (const Instruction& instruction : graph.instructions()) {
    Operation& operation = operations.emplace_back();
    static_cast<Instruction&>(operation) = instruction;
    if (disassembler.decode(file, instruction.address)) describe(disassembler, operation);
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

std::uint64_t flags_where(unsigned condition, bool holds) {
  // Every condition comes out both ways among these three.
  constexpr std::uint64_t kAllButOverflow = kCarry | kParity | kZero | kSign;
  for (const std::uint64_t flags : {std::uint64_t{0}, kAllButOverflow}) {
    if (condition_holds(condition, flags) == holds) return flags;
  }
  return kAllButOverflow | kOverflow;
}

std::uint64_t flags_after(Kind kind, std::uint64_t left, std::uint64_t right, unsigned size) {
  // With the operands at the top of a word, its sign and its carry are theirs.
  const unsigned spare = 64 - 8 * size;
  left <<= spare;
  right <<= spare;
  const auto is_negative = [](std::uint64_t word) { return static_cast<std::int64_t>(word) < 0; };
  const bool subtracts = kind == Kind::compare;
  const std::uint64_t result = subtracts ? left - right : left & right;
  const auto low_byte = static_cast<std::uint8_t>(result >> spare);

  std::uint64_t flags = 0;
  if (result == 0) flags |= kZero;
  if (is_negative(result)) flags |= kSign;
  if (std::popcount(low_byte) % 2 == 0) flags |= kParity;
  if (!subtracts) return flags;
  if (left < right) flags |= kCarry;
  if (is_negative(left) != is_negative(right) && is_negative(result) != is_negative(left))
    flags |= kOverflow;
  return flags;
}

std::vector<HiddenEdge> hidden_edges(const elf::File& file, const elf::SymbolTable& symbols) {
  constexpr unsigned kJumpEntrySize = 16;
  constexpr unsigned kExceptionEntrySize = 12;
  const auto range_of = [&](std::string_view name) {
    if (const elf::Section* section = file.section(name))
      return elf::Range{section->address, section->address + section->size};
    const auto start = symbols.address_of("__start_" + std::string(name));
    const auto stop = symbols.address_of("__stop_" + std::string(name));
    return start && stop ? elf::Range{*start, *stop} : elf::Range();
  };
  std::vector<HiddenEdge> edges;
  add_edges(file, range_of("__jump_table"), kJumpEntrySize, false, edges);
  add_edges(file, range_of("__ex_table"), kExceptionEntrySize, true, edges);
  std::ranges::sort(edges, {}, &HiddenEdge::from);
  return edges;
}

}  // namespace arch::x86_64
