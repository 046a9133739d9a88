#include "arch/x86_64/operations.h"

#include <algorithm>
#include <map>

#include "arch/x86_64/registers.h"

namespace arch::x86_64 {
namespace {

using Kind = Effect::Kind;

Operand convert(const cs_x86_op& raw, const Disassembler& disassembler) {
  const auto general = [&](unsigned id) -> std::optional<unsigned> {
    const std::optional<Register> found = disassembler.to_register(id);
    if (!found || found->number >= kGeneralRegisterCount || found->shift != 0) return std::nullopt;
    return found->number;
  };
  if (raw.type == X86_OP_REG) return {Operand::Kind::in_register, raw.size, general(raw.reg)};
  if (raw.type == X86_OP_IMM) return Operand::of_number(raw.imm, raw.size);
  return {Operand::Kind::memory, raw.size,
          raw.mem.segment == X86_REG_INVALID ? general(raw.mem.base) : std::nullopt, raw.mem.disp,
          raw.mem.index != X86_REG_INVALID};
}

/// The opcodes of jcc, cmovcc and setcc come in rows of sixteen, one for each condition.
std::optional<Kind> read_condition(const cs_x86& x86, Operation& operation) {
  constexpr unsigned kTwoByteEscape = 0x0f;
  constexpr unsigned kShortJumps = 0x70;
  constexpr unsigned kConditionalMoves = 0x40;  // These three rows follow the escape.
  constexpr unsigned kNearJumps = 0x80;
  constexpr unsigned kSets = 0x90;
  const bool is_escaped = x86.opcode[0] == kTwoByteEscape;
  const unsigned opcode = x86.opcode[is_escaped ? 1 : 0];
  const unsigned row = opcode & 0xf0;
  const bool moves = is_escaped && row == kConditionalMoves;
  if (moves || row == (is_escaped ? kNearJumps : kShortJumps))
    operation.condition = static_cast<Condition>(opcode & 0x0f);
  if (moves) return Kind::select;
  return is_escaped && row == kSets ? std::optional(Kind::from_flags) : std::nullopt;
}

void find_access(const Disassembler& disassembler, Operation& operation) {
  const cs_insn& instruction = *disassembler.current();
  const cs_detail& detail = *instruction.detail;
  const auto is_not_general = [](unsigned number) { return number >= kGeneralRegisterCount; };
  Disassembler::Access access = disassembler.access();
  operation.read = std::move(access.read);
  operation.written = std::move(access.written);
  std::erase_if(operation.read, is_not_general);
  std::erase_if(operation.written, is_not_general);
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

/// Of an instruction that computes its first operand from both.
std::vector<Effect> arithmetic(Kind kind, const Operand& first, const Operand& second) {
  const bool is_same = first.kind == Operand::Kind::in_register && second.kind == first.kind &&
                       second.base == first.base;
  if (is_same && (kind == Kind::bit_xor || kind == Kind::subtract))
    return {{Kind::move, first, Operand::of_number(0)}};
  const bool is_all_ones =
      second.kind == Operand::Kind::immediate &&
      (~static_cast<std::uint64_t>(second.value) << (64 - 8 * first.size)) == 0;
  if (kind == Kind::bit_or && is_all_ones) return {{Kind::move, first, second}};
  return {{kind, first, first, second}};
}

/// Empty for an instruction of which only the registers that it writes are known.
std::vector<Effect> effects_of(unsigned id, const Operand& first, const Operand& second) {
  static const std::map<unsigned, Kind> kArithmetic = {
      {X86_INS_ADD, Kind::add},   {X86_INS_SUB, Kind::subtract}, {X86_INS_AND, Kind::bit_and},
      {X86_INS_OR, Kind::bit_or}, {X86_INS_XOR, Kind::bit_xor},  {X86_INS_NEG, Kind::negate}};
  if (const auto found = kArithmetic.find(id); found != kArithmetic.end())
    return arithmetic(found->second, first, second);

  const Operand stack = Operand::of_register(kSp);
  const Operand frame = Operand::of_register(kBp);
  const Operand scratch = Operand::of_register(kScratchRegister, first.size);
  const Effect shrink{Kind::add, stack, stack, Operand::of_number(8)};
  switch (id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
      return {{Kind::move, first, second}};
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
      return {{Kind::sign_extend, first, second}};
    case X86_INS_CDQE:
      return {{Kind::sign_extend, Operand::of_register(kAx), Operand::of_register(kAx, 4)}};
    case X86_INS_LEA:
      return {{Kind::address, first, second}};
    case X86_INS_CMP:
      return {{Kind::compare, {}, first, second}};
    case X86_INS_TEST:
      return {{Kind::test, {}, first, second}};
    case X86_INS_SBB:
    case X86_INS_ADC:
      return {{Kind::from_flags, first}};
    case X86_INS_XCHG:
      return {
          {Kind::move, scratch, first}, {Kind::move, first, second}, {Kind::move, second, scratch}};
    case X86_INS_CMPXCHG:  // It is taken to succeed.
      return {{Kind::move, scratch, first},
              {Kind::move, first, second},
              {Kind::move, Operand::of_register(kAx, first.size), scratch}};
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
      return {{Kind::move, Operand::at(kSp, -8), first},
              {Kind::subtract, stack, stack, Operand::of_number(8)}};
    case X86_INS_POP:
    case X86_INS_POPFQ:
      return {{Kind::move, first, Operand::at(kSp, 0)}, shrink};
    case X86_INS_LEAVE:
      return {{Kind::move, stack, frame}, {Kind::move, frame, Operand::at(kSp, 0)}, shrink};
    default:
      return {};
  }
}

std::vector<Effect> unknown_effects(const Operation& operation, const Operand& first) {
  std::vector<Effect> effects;
  if (first.kind == Operand::Kind::memory) effects.push_back({Kind::unknown, first});
  for (const unsigned number : operation.written) {
    if (number != kSp) effects.push_back({Kind::unknown, Operand::of_register(number)});
  }
  return effects;
}

}  // namespace

void describe_operation(const Disassembler& disassembler, Operation& operation) {
  if (disassembler.current() == nullptr) {  // A system instruction, whose results come in these.
    for (const unsigned id : {X86_REG_RAX, X86_REG_RDX})
      operation.written.push_back(disassembler.to_register(id)->number);
    operation.writes_flags = true;
    operation.effects = unknown_effects(operation, {});
    return;
  }
  const cs_insn& instruction = *disassembler.current();
  const cs_x86& x86 = instruction.detail->x86;
  operation.is_nop = instruction.id == X86_INS_NOP;
  if (operation.is_nop) return;
  operation.is_wide_exchange =
      instruction.id == X86_INS_CMPXCHG8B || instruction.id == X86_INS_CMPXCHG16B;
  find_access(disassembler, operation);
  const Operand first = x86.op_count > 0 ? convert(x86.operands[0], disassembler) : Operand();
  const Operand second = x86.op_count > 1 ? convert(x86.operands[1], disassembler) : Operand();
  const std::optional<Kind> conditional = read_condition(x86, operation);
  if (operation.flow != Flow::next) {
    operation.destination = first;
    return;
  }
  operation.effects = conditional ? std::vector<Effect>{{*conditional, first, second, first}}
                                  : effects_of(instruction.id, first, second);
  // "ah" is no operand here, but to write it changes a register that is.
  const bool writes_unnamed = !operation.effects.empty() &&
                              operation.effects[0].to.kind == Operand::Kind::in_register &&
                              !operation.effects[0].to.base;
  if (operation.effects.empty() || writes_unnamed)
    operation.effects = unknown_effects(operation, first);
}

}  // namespace arch::x86_64
