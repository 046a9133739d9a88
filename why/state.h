#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "why/word.h"

namespace why {

/// Follows constants through the registers and the stack frame of one call.
///
/// It relies on what compilers guarantee. Above all, a register that a call may have overwritten is
/// not read afterwards, so only the result register need be forgotten.
class State {
 public:
  /// The operands of a comparison or a test.
  struct Comparison {
    arch::Effect::Kind kind = arch::Effect::Kind::compare;
    Word left;
    Word right;
    unsigned size = 8;
  };

  /// At the function's entry. Both must outlive this.
  State(const Code& code, const Goal& goal);
  /// Puts it somewhere after the prologue, which may have set a frame pointer.
  void skip_prologue();

  /// `holds` says which way a select goes, and `result` what a callee was seen to return.
  void run(const Node& node, Step step, bool holds = false,
           std::optional<std::uint64_t> result = {});
  /// Makes the node's tail call.
  void leave_by_jump(const Node& node, Step step);
  /// The node's access to memory has faulted.
  void fault(Step step);

  [[nodiscard]] const Word& result() const { return registers_[machine_->result_register]; }
  void set_result(const Word& word) { registers_[machine_->result_register] = word; }
  /// The last word that met a Goal::Store, unless that has been overwritten.
  [[nodiscard]] const std::optional<Word>& stored() const { return stored_; }
  /// The step that has stored it.
  [[nodiscard]] Step stored_at() const { return stored_at_; }
  [[nodiscard]] bool is_frame_gone() const { return registers_[machine_->stack_pointer].bits == 0; }

  /// What the node's condition is about, if it has one and that is known.
  [[nodiscard]] std::optional<Comparison> comparison_for(const Node& node) const;
  /// Whether the node's condition holds, if constants settle that.
  [[nodiscard]] std::optional<bool> holds(const Node& node) const;
  /// Whether the code alone settles it, whatever the callees return.
  [[nodiscard]] bool is_forced(const Node& node) const;
  /// Learns from the way that a condition has gone.
  void assume(const Node& node, bool holds);

  /// The registers and slots that hold this word.
  [[nodiscard]] std::vector<arch::Operand> holders_of(const Word& word) const;

  /// Forgets what callees were seen to return, for a way that the call did not take.
  void forget_observed();
  /// Forgets constants that are no errors, so that loops reach a state that they had before.
  void stop_counting() { counts_ = false; }
  void forget_registers(const Node& node);
  void forget_slots();
  [[nodiscard]] std::size_t slot_count() const { return slots_.size(); }
  /// The same for states that go on alike from `node`.
  [[nodiscard]] std::uint64_t hash(const Node& node) const;

 private:
  struct Slot {
    Word word;
    unsigned size = 0;
  };

  [[nodiscard]] bool matters(const Word& word) const {
    return word.is_error() || goal_->is_met_by(word);
  }
  [[nodiscard]] std::optional<std::int64_t> slot_of(const arch::Operand& operand) const;
  [[nodiscard]] Word fresh(Word::Origin origin = Word::Origin::computed) const;
  [[nodiscard]] Word literal(std::int64_t value) const;
  [[nodiscard]] Word result_of_helper(const Node& call) const;
  [[nodiscard]] Word load(const arch::Operand& memory) const;
  [[nodiscard]] Word read(const arch::Operand& operand) const;
  void write(const arch::Operand& operand, Word word);
  void note_store(const arch::Operand& memory, const Word& word);
  void note_callees_store(const Node& node);
  void note_lost_address(const Node& node, const arch::Effect& effect);
  [[nodiscard]] Word select(const Node& node, const arch::Operand& taken) const;
  [[nodiscard]] bool may_be_counter(const arch::Effect& effect, const Word& left) const;
  [[nodiscard]] Word calculate(const arch::Effect& effect) const;
  [[nodiscard]] Word address_of(const arch::Operand& memory) const;
  [[nodiscard]] Word unknown_from(const Node& node) const;
  [[nodiscard]] std::optional<arch::Flags> flags_for(const Node& node) const;
  void compare(const arch::Effect& effect);
  void apply(const Node& node, const arch::Effect& effect, bool holds);
  void call(const Node& node, std::optional<std::uint64_t> result);
  void forget_escaped();
  template <typename Visit>
  void each_word(const Visit& visit);

  const Code* code_;
  const arch::Architecture* machine_;
  const Goal* goal_;
  std::array<Word, arch::kRegisterCount> registers_;
  std::map<std::int64_t, Slot> slots_;
  std::int64_t escaped_ = INT64_MAX;  // The lowest slot whose address was taken.
  std::optional<Comparison> comparison_;
  std::optional<arch::Flags> flags_;
  bool are_flags_observed_ = false;
  std::optional<Word> stored_;
  Step stored_at_;
  Word stored_through_;  // The pointer, with the offset of the member.
  Step step_;
  std::uint8_t part_ = 0;
  bool counts_ = true;
};

}  // namespace why
