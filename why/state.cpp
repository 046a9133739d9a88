#include "why/state.h"

#include <algorithm>

#include "trace/format/field_text.h"
#include "trace/model/hash.h"
#include "why/shared_exit.h"

namespace why {
namespace {

using arch::Effect;
using arch::Operand;
using Op = Effect::Kind;
using Origin = Word::Origin;

constexpr std::uint64_t kLargestAlignment = 4096;
/// A larger offset is no member's, but the address of a table.
constexpr std::int64_t kLargestOffset = 1 << 20;

std::uint64_t cut(std::uint64_t bits, unsigned size) {
  return size >= 8 ? bits : bits & ((std::uint64_t{1} << 8 * size) - 1);
}

bool has_register(std::uint64_t mask, std::size_t number) {
  return (mask >> number & 1) != 0;
}

/// Nothing unless both operands are constant.
std::optional<arch::Flags> flags_of(const State::Comparison& comparison) {
  const auto& [kind, left, right, size] = comparison;
  if (!left.is_constant() || !right.is_constant()) return std::nullopt;
  return kind == Op::test ? arch::flags_of_test(left.bits, right.bits, size)
                          : arch::flags_of_comparison(left.bits, right.bits, size);
}

std::uint64_t compute(Op kind, std::uint64_t left, std::uint64_t right) {
  switch (kind) {
    case Op::add:
      return left + right;
    case Op::subtract:
      return left - right;
    case Op::bit_and:
      return left & right;
    case Op::bit_or:
      return left | right;
    case Op::bit_xor:
      return left ^ right;
    default:
      return -left;
  }
}

/// Makes a constant unknown.
void blur(Word& word, bool is_ruled_out) {
  word.kind = Word::Kind::unknown;
  word.is_observed = false;
  word.is_ruled_out = is_ruled_out;
  if (word.origin == Origin::literal) word.origin = Origin::computed;
}

}  // namespace

bool Word::is_error() const {
  constexpr auto kLastErrno = static_cast<std::uint32_t>(-trace::format::kMaxErrno);
  const std::uint64_t high = bits >> 32;
  return is_constant() && static_cast<std::uint32_t>(bits) >= kLastErrno &&
         (high == 0 || high == UINT32_MAX);
}

State::State(const Code& code, const Goal& goal)
    : code_(&code), machine_(code.machine), goal_(&goal) {
  for (std::size_t number = 0; number < registers_.size(); ++number)
    registers_[number].part = static_cast<std::uint8_t>(number);
  registers_[machine_->stack_pointer].kind = Word::Kind::stack_address;
  if (!goal.store || !goal.store->given_in) return;
  Word& given = registers_[*goal.store->given_in];
  given.kind = Word::Kind::constant;
  given.bits = static_cast<std::uint64_t>(goal.failure->value);
}

void State::skip_prologue() {
  constexpr std::uint64_t kFarAbove = 1 << 20;
  registers_[machine_->frame_pointer] = {.kind = Word::Kind::stack_address, .bits = kFarAbove};
}

template <typename Visit>
void State::each_word(const Visit& visit) {
  for (Word& word : registers_) visit(word);
  for (auto& [place, slot] : slots_) visit(slot.word);
}

Word State::fresh(Origin origin) const {
  return {.origin = origin, .part = part_, .step = step_};
}

Word State::literal(std::int64_t value) const {
  Word word = fresh(Origin::literal);
  word.kind = Word::Kind::constant;
  word.bits = value;
  return word;
}

Word State::result_of_helper(const Node& call) const {
  Word word = literal(*call.returned_constant);
  word.is_of_helper = true;
  return word;
}

std::optional<std::int64_t> State::slot_of(const Operand& operand) const {
  if (operand.kind != Operand::Kind::memory || !operand.base || operand.is_indexed) return {};
  const Word& base = registers_[*operand.base];
  if (base.kind != Word::Kind::stack_address) return std::nullopt;
  return base.bits + operand.value;
}

Word State::load(const Operand& memory) const {
  if (const std::optional<std::int64_t> place = slot_of(memory)) {
    const auto slot = slots_.find(*place);
    if (slot != slots_.end() && slot->second.size >= memory.size) return slot->second.word;
    return fresh(*place >= escaped_ && *place < 0 ? Origin::stored : Origin::computed);
  }
  const Word base = memory.base ? registers_[*memory.base] : fresh(Origin::symbol);
  const bool is_static = base.origin == Origin::symbol;
  if ((is_static && memory.is_indexed) || (!is_static && std::abs(memory.value) > kLargestOffset))
    return fresh();  // From a table.
  Word word = fresh(Origin::loaded);
  word.bits = base.offset + memory.value;
  const bool is_out_parameter = word.bits == 0 && base.origin == Origin::argument;
  if (is_static || memory.is_indexed || is_out_parameter) word.bits = Word::kAnyMember;
  return word;
}

Word State::read(const Operand& operand) const {
  if (operand.kind == Operand::Kind::immediate) return literal(operand.value);
  Word word = fresh();
  if (operand.kind == Operand::Kind::memory) word = load(operand);
  if (operand.kind == Operand::Kind::in_register && operand.base) word = registers_[*operand.base];
  if (word.kind == Word::Kind::stack_address && operand.size < 8) return fresh();
  if (word.is_constant()) word.bits = cut(word.bits, operand.size);
  return word;
}

/// Keeps the word if it is the one that a Goal::Store asks for.
void State::note_store(const Operand& memory, const Word& word) {
  const Goal::Store& wanted = *goal_->store;
  if (step_.clues > wanted.clues) return;
  Word pointer = memory.base ? registers_[*memory.base] : fresh(Origin::symbol);
  pointer.offset += static_cast<std::int32_t>(memory.value);
  if (const std::optional<std::int64_t> place = slot_of(memory)) {
    // A spill looks the same as a store to a struct in the frame, so a constant is not trusted.
    const bool is_result = word.is_observed || word.is_of_helper;
    if (!wanted.may_be_in_frame || *place < escaped_ || !is_result) return;
    if (goal_->is_met_by(word)) {
      stored_ = word;
      stored_at_ = step_;
    }
    stored_through_ = fresh();
    return;
  }
  const bool is_out_parameter = pointer.offset == 0 && pointer.origin == Origin::argument;
  const bool fits = wanted.member == Word::kAnyMember || is_out_parameter ||
                    wanted.member == static_cast<std::uint64_t>(pointer.offset);
  if (fits && memory.size >= 4 && goal_->is_met_by(word)) {
    stored_ = word;
    stored_at_ = step_;
    stored_through_ = pointer;
  } else if (pointer.is_copy_of(stored_through_) && pointer.offset == stored_through_.offset) {
    stored_.reset();
  }
}

/// The same for a store that the node's callee makes of its argument.
void State::note_callees_store(const Node& node) {
  if (!node.stored_register || step_.clues > goal_->store->clues) return;
  const Word& word = registers_[*node.stored_register];
  stored_ = goal_->is_met_by(word) ? std::optional(word) : std::nullopt;
  stored_at_ = step_;
  stored_through_ = fresh();
}

void State::write(const Operand& operand, Word word) {
  const bool is_register = operand.kind == Operand::Kind::in_register;
  const bool is_frame_register =
      is_register && (operand.base == machine_->stack_pointer ||
                      (operand.base == machine_->frame_pointer && slots_.size() <= 2));
  if (word.kind == Word::Kind::stack_address && !is_frame_register)
    escaped_ = std::min(escaped_, static_cast<std::int64_t>(word.bits));
  if (word.is_constant()) word.bits = cut(word.bits, operand.size);
  if (is_register && operand.base) {
    if (operand.size < 4 && word.is_constant()) blur(word, false);  // The rest of it stays.
    registers_[*operand.base] = word;
  }
  if (operand.kind != Operand::Kind::memory) return;
  if (goal_->store) note_store(operand, word);
  const std::optional<std::int64_t> place = slot_of(operand);
  if (!place) {
    if (operand.base && registers_[*operand.base].kind == Word::Kind::stack_address) {
      const std::uint64_t array = registers_[*operand.base].bits + operand.value;
      escaped_ = std::min(escaped_, static_cast<std::int64_t>(array));
    }
    return forget_escaped();
  }
  std::erase_if(slots_, [&](const auto& slot) {
    return slot.first < *place + operand.size && *place < slot.first + slot.second.size;
  });
  slots_[*place] = {word, operand.size};
}

/// Anything above a pointer into the frame may have changed. But an errno is too much to lose, and
/// is taken for a variable of its own unless the debuginfo has a struct there.
void State::forget_escaped() {
  std::erase_if(slots_, [&](const auto& slot) {
    const Word& word = slot.second.word;
    if (slot.first < escaped_ || !word.is_constant() || word.is_observed) return false;
    return !word.is_error() || code_->structs.include(slot.first - machine_->entry_stack_depth);
  });
}

/// Whether a loop may be stepping this operand: a plain number, or a pointer through the frame.
bool State::may_be_counter(const Effect& effect, const Word& left) const {
  if (left.is_constant()) return !matters(left);
  const unsigned frame_pointer = machine_->frame_pointer;
  return effect.left.base != machine_->stack_pointer &&
         (effect.left.base != frame_pointer || effect.to.base == frame_pointer);
}

Word State::calculate(const Effect& effect) const {
  const Word left = read(effect.left);
  const Word right = effect.kind == Op::negate ? left : read(effect.right);
  Word word = fresh();
  if (right.origin == Origin::chosen) word = {.origin = Origin::chosen, .step = right.step};
  if (left.origin == Origin::chosen) word = {.origin = Origin::chosen, .step = left.step};
  if (effect.kind == Op::negate && left.origin == Origin::loaded) {
    word = left;
    word.is_negated = !left.is_negated;
    word.is_ruled_out = false;
    word.part += Word::kChanged;
  }
  if (!right.is_constant()) return word;
  if (effect.kind == Op::add) {
    word.offset = left.offset + static_cast<std::int32_t>(right.bits);
    if (left.origin == Origin::symbol) word.origin = Origin::symbol;
  }
  if (left.kind == Word::Kind::unknown || (!counts_ && may_be_counter(effect, left))) return word;
  word.kind = left.kind;
  word.is_observed = left.is_observed || right.is_observed;
  if (left.is_constant() && word.origin != Origin::chosen && !word.is_observed)
    word.origin = Origin::literal;
  // An aligned stack pointer lies somewhere below; slots need only stay apart from the old ones.
  const bool aligns = effect.kind == Op::bit_and && !left.is_constant();
  word.bits = aligns ? left.bits - kLargestAlignment : compute(effect.kind, left.bits, right.bits);
  return word;
}

Word State::address_of(const Operand& memory) const {
  if (!memory.base) return fresh(memory.is_indexed ? Origin::computed : Origin::symbol);
  const Operand base = Operand::of_register(*memory.base);
  return calculate(
      {Op::add, {}, base, memory.is_indexed ? Operand() : Operand::of_number(memory.value)});
}

/// What comes of a choice by the flags is still that choice's.
Word State::unknown_from(const Node& node) const {
  for (const unsigned number : node.read) {
    if (registers_[number].origin == Origin::chosen)
      return {.origin = Origin::chosen, .step = registers_[number].step};
  }
  return fresh();
}

void State::compare(const Effect& effect) {
  const Comparison comparison{effect.kind, read(effect.left), read(effect.right), effect.left.size};
  const bool is_observed = comparison.left.is_observed || comparison.right.is_observed;
  if (effect.kind != Op::compare_if) {
    are_flags_observed_ = is_observed;
    comparison_ = comparison;
    flags_ = flags_of(comparison);
    return;
  }
  comparison_.reset();
  if (!flags_) return;
  are_flags_observed_ = are_flags_observed_ || is_observed;
  flags_ = arch::holds(effect.condition, *flags_)
               ? flags_of(comparison)
               : arch::Flags{static_cast<std::uint16_t>(effect.to.value)};
}

std::optional<State::Comparison> State::comparison_for(const Node& node) const {
  if (!node.condition) return std::nullopt;
  if (!node.own_test) return comparison_;
  const Effect& test = *node.own_test;
  return Comparison{test.kind, read(test.left), read(test.right), test.left.size};
}

std::optional<arch::Flags> State::flags_for(const Node& node) const {
  return node.own_test ? flags_of(*comparison_for(node)) : flags_;
}

std::optional<bool> State::holds(const Node& node) const {
  const std::optional<arch::Flags> flags = node.condition ? flags_for(node) : std::nullopt;
  if (!flags) return std::nullopt;
  return arch::holds(*node.condition, *flags);
}

bool State::is_forced(const Node& node) const {
  const bool is_observed =
      node.own_test ? read(node.own_test->left).is_observed : are_flags_observed_;
  return holds(node) && !is_observed;
}

/// In "if (err) goto out", the way past the goto is not the one on which `err` is returned.
void State::assume(const Node& node, bool holds) {
  const std::optional<Comparison> comparison = comparison_for(node);
  if (!comparison || !goal_->failure || goal_->store) return;
  const Word tested = comparison->left;
  if (tested.kind != Word::Kind::unknown) return;
  const auto would_fit = [&](std::uint64_t bits) {
    Comparison supposed = *comparison;
    supposed.left = {.kind = Word::Kind::constant, .bits = bits};
    if (supposed.right.is_copy_of(tested)) supposed.right = supposed.left;
    const std::optional<arch::Flags> flags = flags_of(supposed);
    return !flags || arch::holds(*node.condition, *flags) == holds;
  };
  const Failure& failure = *goal_->failure;
  if (would_fit(failure.value) || would_fit(cut(failure.value, failure.size))) return;
  each_word([&](Word& word) {
    if (word.kind == Word::Kind::unknown && word.is_copy_of(tested)) word.is_ruled_out = true;
  });
}

void State::call(const Node& node, std::optional<std::uint64_t> result) {
  const Word returned = node.returned_register ? registers_[*node.returned_register] : Word();
  note_callees_store(node);
  forget_escaped();
  for (const unsigned argument : machine_->argument_registers) {
    Word& word = registers_[argument];
    if (word.kind != Word::Kind::stack_address) continue;
    ++part_;
    slots_[static_cast<std::int64_t>(word.bits)] = {fresh(Origin::stored), 8};
    word = fresh();
  }
  flags_.reset();
  comparison_.reset();
  if (node.second_result) {
    ++part_;
    registers_[*node.second_result] = fresh(Origin::result);
    ++part_;
  }
  if (node.keeps_result) return;
  // In a loop, the same call may have been seen to return something else at another turn.
  // Its result may be an int where this function's is a long.
  const bool may_be_goal = !result || (goal_->failure && goal_->failure->as_int().is_in(*result));
  if (node.returned_register && may_be_goal) return set_result(returned);
  if (node.returned_constant) return set_result(result_of_helper(node));
  Word word = fresh(Origin::result);
  if (result) {
    word.kind = Word::Kind::constant;
    word.is_observed = true;
    word.bits = *result;
  }
  set_result(word);
}

/// Of "a ? -E1 : b ? -E2 : x", the first to have its way is the one that counts. And in an exit
/// such as "return copied ? copied : error", the branch that has set the error does.
Word State::select(const Node& node, const Operand& taken) const {
  const Word word = read(taken);
  if (word.origin != Origin::literal || is_forced(node) || node.is_cleanup) return word;
  const bool is_on_own_way = step_.place < code_->nodes.size();  // A prospect has no steps.
  if (is_on_own_way && word.is_error() && word.step != step_ &&
      is_in_shared_exit(*code_, step_.place, *this, word, {taken})) {
    return word;
  }
  return {.kind = word.kind, .origin = Origin::chosen, .bits = word.bits, .step = step_};
}

void State::apply(const Node& node, const Effect& effect, bool holds) {
  switch (effect.kind) {
    case Op::move:
    case Op::sign_extend: {
      Word word = read(effect.left);
      const unsigned spare = 64 - 8 * effect.left.size;
      if (effect.kind == Op::sign_extend && word.is_constant())
        word.bits = static_cast<std::int64_t>(word.bits << spare) >> spare;
      if (effect.left.size < 4 && effect.left.kind == Operand::Kind::in_register)
        word.part += Word::kChanged;
      return write(effect.to, word);
    }
    case Op::address:
      return write(effect.to, address_of(effect.left));
    case Op::compare:
    case Op::test:
    case Op::compare_if:
      return compare(effect);
    case Op::select:
      return write(effect.to, select(node, holds ? effect.left : effect.right));
    case Op::from_flags:
      return write(effect.to, fresh(Origin::chosen));
    case Op::unknown:
      return write(effect.to, unknown_from(node));
    default:
      return write(effect.to, calculate(effect));
  }
}

/// An address in the frame that is computed in a way that is not followed may lead to any slot
/// above the one that it starts from.
void State::note_lost_address(const Node& node, const Effect& effect) {
  const bool is_lost = effect.kind == Op::unknown ||
                       (effect.kind == Op::address && effect.left.is_indexed) ||
                       (effect.kind == Op::add && !read(effect.right).is_constant());
  if (!is_lost || effect.to.kind != Operand::Kind::in_register) return;
  for (const unsigned number : node.read) {
    const Word& word = registers_[number];
    if (word.kind == Word::Kind::stack_address)
      escaped_ = std::min(escaped_, static_cast<std::int64_t>(word.bits));
  }
}

void State::run(const Node& node, Step step, bool holds, std::optional<std::uint64_t> result) {
  step_ = step;
  part_ = 0;
  if (node.flow == arch::Flow::call) return call(node, result);
  if (node.writes_flags && std::ranges::count(node.effects, Op::compare_if, &Effect::kind) == 0) {
    flags_.reset();
    comparison_.reset();
  }
  for (const Effect& effect : node.effects) {
    note_lost_address(node, effect);
    apply(node, effect, holds);
    ++part_;
  }
}

void State::leave_by_jump(const Node& node, Step step) {
  step_ = step;
  note_callees_store(node);
  if (node.returned_constant) return set_result(result_of_helper(node));
  set_result(node.returned_register ? registers_[*node.returned_register] : fresh(Origin::result));
}

/// The handler may put an errno into a register, which the code has cleared for that.
void State::fault(Step step) {
  for (Word& word : registers_) {
    if (word.is_constant() && word.bits == 0 && !word.is_observed)
      word = {.origin = Origin::faulted, .step = step};
  }
}

std::vector<Operand> State::holders_of(const Word& word) const {
  const auto is_it = [&](const Word& each) { return each.is_constant() && each.is_copy_of(word); };
  std::vector<Operand> holders;
  for (unsigned number = 0; number < arch::kScratchRegister; ++number) {
    const Word& held = registers_[number];
    if (is_it(held)) holders.push_back(Operand::of_register(number));
    if (held.kind != Word::Kind::stack_address) continue;
    for (const auto& [place, slot] : slots_) {
      if (is_it(slot.word))
        holders.push_back(
            Operand::at(number, place - static_cast<std::int64_t>(held.bits), slot.size));
    }
  }
  return holders;
}

void State::forget_observed() {
  each_word([](Word& word) {
    if (word.is_observed) blur(word, false);
  });
  if (are_flags_observed_) flags_.reset();
  comparison_.reset();
}

void State::forget_registers(const Node& node) {
  for (std::size_t number = 0; number < registers_.size(); ++number) {
    Word& word = registers_[number];
    if (word.is_constant() && !matters(word) && !has_register(node.returnable, number))
      blur(word, true);
  }
}

void State::forget_slots() {
  for (auto& [place, slot] : slots_) {
    if (slot.word.is_constant() && !matters(slot.word)) blur(slot.word, true);
  }
  std::erase_if(slots_, [&](const auto& slot) {
    return slot.first >= escaped_ && slot.second.word.origin == Origin::stored;
  });
}

std::uint64_t State::hash(const Node& node) const {
  using trace::model::mix;
  std::uint64_t hash = flags_ && node.condition ? flags_->bits : UINT64_MAX;
  const auto add = [&](std::int64_t place, const Word& word, bool may_be_returned) {
    if (word.kind != Word::Kind::unknown) hash = mix(mix(hash, place), word.bits);
    const bool may_be_goal =
        word.kind == Word::Kind::unknown ? !word.is_ruled_out : goal_->is_met_by(word);
    if (!may_be_goal || (!may_be_returned && !word.is_constant())) return;
    hash = mix(mix(hash, place), std::uint64_t{word.step.place} << 32 | word.step.clues);
  };
  for (std::size_t number = 0; number < registers_.size(); ++number) {
    if (has_register(node.live, number)) {
      add(static_cast<std::int64_t>(number) + 1, registers_[number],
          has_register(node.returnable, number));
    }
  }
  for (const auto& [place, slot] : slots_) {
    const Origin origin = slot.word.origin;
    add(place, slot.word, origin == Origin::result || origin == Origin::chosen);
  }
  if (stored_) {
    add(0, *stored_, true);
    hash = mix(hash, stored_at_.clues);
  }
  return hash;
}

}  // namespace why
