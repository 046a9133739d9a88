#include "bpf/assembler.h"

#include <fmt/core.h>

#include "base/error.h"

namespace bpf {
namespace {

int size_code(unsigned size) {
  switch (size) {
    case 1:
      return BPF_B;
    case 2:
      return BPF_H;
    case 4:
      return BPF_W;
    default:
      return BPF_DW;
  }
}

}  // namespace

Label Assembler::label() {
  places_.push_back(0);
  return {places_.size() - 1};
}

void Assembler::place(Label label) {
  places_[label.index] = steps_.size();
}

void Assembler::add(int code, Reg to, Reg from, std::int32_t offset, std::int32_t number) {
  constexpr unsigned kRegisterBits = 0xf;
  bpf_insn instruction{.code = static_cast<std::uint8_t>(code),
                       .off = static_cast<std::int16_t>(offset),
                       .imm = number};
  instruction.dst_reg = to & kRegisterBits;
  instruction.src_reg = from & kRegisterBits;
  steps_.push_back({instruction});
}

void Assembler::add_with(int code, Reg to, Operand from) {
  add(code | (from.reg ? BPF_X : BPF_K), to, from.reg.value_or(r0), 0, from.number);
}

/// It takes two instructions. `kind` says whether the word is a number or stands for a pointer.
void Assembler::add_wide(Reg to, int kind, std::uint64_t word) {
  add(BPF_LD | BPF_DW, to, static_cast<Reg>(kind), 0, static_cast<std::int32_t>(word));
  add(0, r0, r0, 0, static_cast<std::int32_t>(word >> 32));
}

void Assembler::move(Reg to, Operand from) {
  add_with(BPF_ALU64 | BPF_MOV, to, from);
}

void Assembler::move_word(Reg to, std::uint64_t word) {
  const auto number = static_cast<std::int64_t>(word);
  if (number == static_cast<std::int32_t>(number)) return move(to, number);
  add_wide(to, 0, word);
}

void Assembler::compute(Op op, Reg left, Operand right) {
  add_with(BPF_ALU64 | static_cast<int>(op), left, right);
}

void Assembler::negate(Reg reg) {
  add(BPF_ALU64 | BPF_NEG, reg, r0, 0, 0);
}

void Assembler::swap_bytes(Reg reg) {
  add(BPF_ALU | BPF_END | BPF_TO_BE, reg, r0, 0, 64);
}

void Assembler::extend(Reg reg, unsigned size, bool is_signed) {
  if (size == 8) return;
  const unsigned spare = 64 - 8 * size;
  compute(Op::shl, reg, spare);
  compute(is_signed ? Op::sar : Op::shr, reg, spare);
}

void Assembler::load(Reg to, Address from, unsigned size) {
  add(BPF_LDX | BPF_MEM | size_code(size), to, from.base, from.offset, 0);
}

void Assembler::store(Address to, Operand from, unsigned size) {
  add((from.reg ? BPF_STX : BPF_ST) | BPF_MEM | size_code(size), to.base, from.reg.value_or(r0),
      to.offset, from.number);
}

void Assembler::add_atomically(Address to, Reg amount) {
  add(BPF_STX | BPF_XADD | BPF_DW, to.base, amount, to.offset, 0);
}

void Assembler::compare_and_exchange(Address word, Reg value) {
  add(BPF_STX | BPF_ATOMIC | BPF_DW, word.base, value, word.offset, BPF_CMPXCHG);
}

void Assembler::point(Reg to, Address at) {
  if (to != at.base) move(to, at.base);
  if (at.offset != 0) compute(Op::add, to, at.offset);
}

void Assembler::name_map(Reg to, int map) {
  add_wide(to, BPF_PSEUDO_MAP_FD, static_cast<std::uint32_t>(map));
}

void Assembler::point_into_map(Reg to, int map, std::size_t offset) {
  add_wide(to, BPF_PSEUDO_MAP_VALUE, static_cast<std::uint32_t>(map) | offset << 32);
}

void Assembler::point_at_variable(Reg to, std::uint32_t id) {
  add_wide(to, BPF_PSEUDO_BTF_ID, id);
}

void Assembler::call(bpf_func_id helper) {
  add(BPF_JMP | BPF_CALL, r0, r0, 0, helper);
}

void Assembler::jump(Label to) {
  add(BPF_JMP | BPF_JA, r0, r0, 0, 0);
  steps_.back().target = to;
}

void Assembler::jump_if(Reg left, If condition, Operand right, Label to) {
  add_with(BPF_JMP | static_cast<int>(condition), left, right);
  steps_.back().target = to;
}

void Assembler::leave(int result) {
  move(r0, result);
  add(BPF_JMP | BPF_EXIT, r0, r0, 0, 0);
}

std::vector<bool> Assembler::reachable() const {
  std::vector<bool> is_reached(steps_.size());
  std::vector<std::size_t> starts = {0};
  while (!starts.empty()) {
    std::size_t at = starts.back();
    starts.pop_back();
    for (; at < steps_.size() && !is_reached[at]; ++at) {
      is_reached[at] = true;
      const Step& step = steps_[at];
      if (step.target) starts.push_back(places_[step.target->index]);
      const int code = step.instruction.code;
      if (code == (BPF_JMP | BPF_JA) || code == (BPF_JMP | BPF_EXIT)) break;
    }
  }
  return is_reached;
}

Code Assembler::finish() const {
  const std::vector<bool> is_kept = reachable();
  std::vector<std::int64_t> kept_before = {0};
  for (const bool kept : is_kept) kept_before.push_back(kept_before.back() + (kept ? 1 : 0));
  if (kept_before.back() > static_cast<std::int64_t>(kMaxInstructions)) {
    throw base::Error(
        {.message = fmt::format("this takes a BPF program of {} instructions, and the limit is {}",
                                kept_before.back(), kMaxInstructions),
         .hint = "name fewer values, or shorten --where"});
  }
  Code code;
  for (std::size_t at = 0; at < steps_.size(); ++at) {
    if (!is_kept[at]) continue;
    bpf_insn instruction = steps_[at].instruction;
    if (const std::optional<Label> target = steps_[at].target) {
      instruction.off =
          static_cast<std::int16_t>(kept_before[places_[target->index]] - kept_before[at + 1]);
    }
    code.append(reinterpret_cast<const char*>(&instruction), sizeof instruction);
  }
  return code;
}

}  // namespace bpf
