#include "why/state.h"

#include "arch/architecture.h"
#include "trace/format/field_text.h"
#include "trace/model/hash.h"

namespace why {
namespace {

using x86::Operand;

constexpr auto kLastErrno = static_cast<std::uint32_t>(-trace::format::kMaxErrno);
using Op = x86::Operation::Kind;
using Origin = Word::Origin;

constexpr unsigned kSecondResult = x86::kDx;
constexpr unsigned kFramePointer = x86::kBp;
constexpr unsigned kStackPointer = x86::kSp;
constexpr std::uint64_t kLargestAlignment = 4096;
constexpr Operand kTopOfStack{Operand::Kind::memory, 8, kStackPointer};

std::uint64_t cut(std::uint64_t bits, unsigned size) {
  return size >= 8 ? bits : bits & ((std::uint64_t{1} << 8 * size) - 1);
}

bool same_register(const Operand& a, const Operand& b) {
  return a.kind == Operand::Kind::in_register && b.kind == a.kind && a.base && a.base == b.base;
}

}  // namespace

bool Word::is_error() const {
  const std::uint64_t high = bits >> 32;
  return is_constant() && static_cast<std::uint32_t>(bits) >= kLastErrno &&
         (high == 0 || high == UINT32_MAX);
}

State::State() {
  for (std::size_t index = 0; index < registers_.size(); ++index) {
    registers_[index].step = -1 - static_cast<std::int64_t>(index);
  }
  registers_[kStackPointer].kind = Word::Kind::stack_address;
}

State State::amid_frame() {
  constexpr std::uint64_t kFarAbove = 1 << 20;
  State state;
  state.registers_[kFramePointer] = {.kind = Word::Kind::stack_address, .bits = kFarAbove};
  return state;
}

Word State::fresh(Origin origin) const {
  return {.origin = origin, .step = step_};
}

std::optional<std::int64_t> State::slot_of(const Operand& operand) const {
  if (operand.kind != Operand::Kind::memory || !operand.base) return std::nullopt;
  const Word& base = registers_[*operand.base];
  if (base.kind != Word::Kind::stack_address) return std::nullopt;
  return base.bits + operand.value;
}

Word State::read(const Operand& operand) const {
  Word word = fresh();
  if (operand.kind == Operand::Kind::immediate) {
    return {Word::Kind::constant, Origin::literal, static_cast<std::uint64_t>(operand.value),
            step_};
  }
  if (operand.kind == Operand::Kind::in_register && operand.base) {
    word = registers_[*operand.base];
  } else if (const std::optional<std::int64_t> place = slot_of(operand)) {
    const auto slot = slots_.find(*place);
    if (slot != slots_.end() && slot->second.size >= operand.size) word = slot->second.word;
  }
  if (word.kind == Word::Kind::stack_address && operand.size < 8) return fresh();
  word.bits = cut(word.bits, operand.size);
  return word;
}

void State::write(const Operand& operand, Word word) {
  const bool is_frame_register =
      operand.kind == Operand::Kind::in_register &&
      (operand.base == kStackPointer || (operand.base == kFramePointer && slots_.size() <= 1));
  if (word.kind == Word::Kind::stack_address && !is_frame_register) {
    escaped_ = std::min(escaped_, static_cast<std::int64_t>(word.bits));
  }
  word.bits = cut(word.bits, operand.size);
  if (operand.kind == Operand::Kind::in_register && operand.base) {
    if (operand.size < 4) word.kind = Word::Kind::unknown;  // The rest of the register stays.
    registers_[*operand.base] = word;
  } else if (const std::optional<std::int64_t> place = slot_of(operand)) {
    std::erase_if(slots_, [&](const auto& slot) {
      return slot.first < *place + operand.size && *place < slot.first + slot.second.size;
    });
    slots_[*place] = {word, operand.size};
  } else if (operand.kind == Operand::Kind::memory) {
    forget_escaped();
  }
}

/// Where a struct on the stack ends is unknown, so anything above a pointer to it may have changed.
/// An errno is likelier to be a variable of its own; if it does change, the result shows that.
void State::forget_escaped() {
  std::erase_if(slots_, [&](const auto& slot) {
    return slot.first >= escaped_ && slot.second.word.is_constant() && !slot.second.word.is_error();
  });
}

Word State::calculate(const Node& node) const {
  const Word left = read(node.destination);
  const Word right = node.kind == Op::negate ? left : read(node.source);
  const unsigned size = node.destination.size;
  const auto literal = [&](std::uint64_t bits) {
    return Word{Word::Kind::constant, Origin::literal, bits, step_};
  };
  if ((node.kind == Op::bit_xor || node.kind == Op::subtract) &&
      same_register(node.destination, node.source))
    return literal(0);
  if (node.kind == Op::bit_or && right.is_constant() && cut(~right.bits, size) == 0)
    return literal(right.bits);
  Word word = fresh();
  if (right.origin == Origin::chosen) word = right;
  if (left.origin == Origin::chosen) word = left;
  word.kind = Word::Kind::unknown;
  if (!right.is_constant() || left.kind == Word::Kind::unknown) return word;
  if (left.is_constant() && !counts_ && !left.is_error()) return word;
  word.kind = left.kind;
  if (left.is_constant() && word.origin != Origin::chosen) word.origin = Origin::literal;
  switch (node.kind) {
    case Op::add:
      word.bits = left.bits + right.bits;
      break;
    case Op::subtract:
      word.bits = left.bits - right.bits;
      break;
    // An aligned stack pointer lies somewhere below; slots need only stay apart from the old ones.
    case Op::bit_and:
      word.bits = left.is_constant() ? left.bits & right.bits : left.bits - kLargestAlignment;
      break;
    case Op::bit_or:
      word.bits = left.bits | right.bits;
      break;
    case Op::bit_xor:
      word.bits = left.bits ^ right.bits;
      break;
    default:
      word.bits = -left.bits;
  }
  return word;
}

void State::compare(const Node& node) {
  const Word left = read(node.destination);
  const Word right = read(node.source);
  if (left.is_constant() && right.is_constant()) {
    flags_ = x86::flags_after(node.kind, left.bits, right.bits, node.destination.size);
  }
  // IS_ERR compares with the last errno or the number below it.
  const bool is_for_one_errno = cut(right.bits, 4) > kLastErrno && right.is_constant();
  if (!is_for_one_errno) tested_ = left.step;
}

std::optional<bool> State::holds(const Node& node) const {
  if (!node.condition || !flags_) return std::nullopt;
  return x86::condition_holds(*node.condition, *flags_);
}

void State::move_if(const Node& node, std::optional<std::uint64_t> flags) {
  const std::optional<bool> settled = holds(node);
  if (!settled && !flags) return write(node.destination, fresh(Origin::chosen));
  const bool moves = flags ? x86::condition_holds(*node.condition, *flags) : *settled;
  Word word = read(moves ? node.source : node.destination);
  // Of "a ? -E1 : b ? -E2 : x", the first to have its way is the one that counts.
  if (!settled && word.origin == Origin::literal)
    word = {word.kind, Origin::chosen, word.bits, step_};
  write(node.destination, word);
}

void State::move_stack(std::int64_t distance) {
  registers_[kStackPointer].bits += distance;
}

void State::call(const Node& node) {
  forget_escaped();
  for (const unsigned argument : x86::architecture().argument_registers) {
    Word& word = registers_[argument];
    if (word.kind != Word::Kind::stack_address) continue;
    slots_[static_cast<std::int64_t>(word.bits)] = {fresh(Origin::stored), 8};
    word = fresh();
  }
  flags_.reset();
  tested_.reset();
  if (node.keeps_result) return;
  registers_[kResult] =
      node.returned_register ? registers_[*node.returned_register] : fresh(Origin::result);
  registers_[kSecondResult] = fresh();
}

void State::run_other(const Node& node) {
  Word word = fresh(node.kind == Op::from_flags ? Origin::chosen : Origin::computed);
  for (const unsigned number : node.read) {
    const Word& input = registers_[number];
    if (word.origin == Origin::computed && input.origin == Origin::chosen)
      word = {.origin = Origin::chosen, .step = input.step};
  }
  if (node.writes_memory) write(node.destination, word);
  for (const unsigned number : node.written) {
    if (number != kStackPointer) registers_[number] = word;
  }
}

void State::run(const Node& node, std::int64_t step, std::optional<std::uint64_t> flags) {
  step_ = step;
  if (node.flow == arch::Flow::call) return call(node);
  if (node.flow != arch::Flow::next || node.is_nop) return;
  if (node.writes_flags) {
    flags_.reset();
    tested_.reset();
  }
  const bool is_followed =
      node.destination.base || node.destination.kind != Operand::Kind::in_register;
  const bool only_reads = node.kind == Op::compare || node.kind == Op::test;
  if (!is_followed && !only_reads) return run_other(node);
  switch (node.kind) {
    case Op::move:
      return write(node.destination, read(node.source));
    case Op::sign_extend: {
      Word word = read(node.source);
      const unsigned spare = 64 - 8 * node.source.size;
      word.bits = static_cast<std::int64_t>(word.bits << spare) >> spare;
      return write(node.destination, word);
    }
    case Op::address: {
      Word word = node.source.base ? registers_[*node.source.base] : Word();
      if (word.kind == Word::Kind::unknown || (word.is_constant() && !counts_ && !word.is_error()))
        return run_other(node);
      word.bits += node.source.value;
      return write(node.destination, word);
    }
    case Op::compare:
    case Op::test:
      return compare(node);
    case Op::conditional_move:
      return move_if(node, flags);
    case Op::push: {
      const Word word = read(node.destination);
      move_stack(-8);
      return write(kTopOfStack, word);
    }
    case Op::leave:
      registers_[kStackPointer] = std::exchange(registers_[kFramePointer], fresh());
      return move_stack(8);
    case Op::pop:
      write(node.destination, read(kTopOfStack));
      return move_stack(8);
    case Op::other:
    case Op::from_flags:
      return run_other(node);
    default:
      return write(node.destination, calculate(node));
  }
}

std::vector<Operand> State::holders_of(std::int64_t step) const {
  std::vector<Operand> holders;
  for (unsigned number = 0; number < registers_.size(); ++number) {
    const Word& word = registers_[number];
    if (word.step == step && word.is_constant())
      holders.push_back({Operand::Kind::in_register, 8, number});
    if (word.kind != Word::Kind::stack_address) continue;
    for (const auto& [place, slot] : slots_) {
      if (slot.word.step != step) continue;
      holders.push_back(
          {Operand::Kind::memory, slot.size, number, place - static_cast<std::int64_t>(word.bits)});
    }
  }
  return holders;
}

std::uint64_t State::hash() const {
  using trace::model::mix;
  std::uint64_t hash = flags_.value_or(UINT64_MAX);
  const auto add = [&](std::int64_t place, const Word& word) {
    if (word.kind != Word::Kind::unknown) hash = mix(mix(hash, place), word.bits);
  };
  for (std::size_t index = 0; index < registers_.size(); ++index)
    add(static_cast<std::int64_t>(index) + 1, registers_[index]);
  for (const auto& [place, slot] : slots_) add(place, slot.word);
  return hash;
}

}  // namespace why
