#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "why/code.h"

namespace why {

/// What is known of a register or a stack slot, and which step put it there.
struct Word {
  enum class Kind : std::uint8_t { unknown, constant, stack_address };
  enum class Origin : std::uint8_t {
    argument,
    literal,
    result,    // Of a call.
    stored,    // By a callee, through a pointer that it was given.
    chosen,    // By the flags, without a branch.
    computed,  // Or loaded.
  };

  Kind kind = Kind::unknown;
  Origin origin = Origin::argument;
  std::uint64_t bits = 0;  // A stack address counts from the stack pointer at entry.
  std::int64_t step = -1;  // Each argument has a negative number of its own.

  [[nodiscard]] bool is_constant() const { return kind == Kind::constant; }
  /// Whether it is an errno, as an int or as a long.
  [[nodiscard]] bool is_error() const;
};

/// Follows constants through the registers and the stack frame of one call on x86-64.
///
/// It relies on what compilers guarantee. Above all, a register that a call may have overwritten is
/// not read afterwards, so only the result registers need be forgotten.
class State {
 public:
  static constexpr unsigned kResult = x86::kAx;

  /// At a function's entry.
  State();
  /// Somewhere after the prologue, which may have set a frame pointer.
  [[nodiscard]] static State amid_frame();

  /// `step` numbers this execution of `node`. `flags` are the real ones, if a probe saw them.
  void run(const Node& node, std::int64_t step, std::optional<std::uint64_t> flags = {});

  [[nodiscard]] const Word& result() const { return registers_[kResult]; }
  void set_result(const Word& word) { registers_[kResult] = word; }
  /// Whether the node's condition holds, if constants alone settle that.
  [[nodiscard]] std::optional<bool> holds(const Node& node) const;
  /// Whether the flags come from testing the word that this step made, other than for one errno.
  [[nodiscard]] bool tests(std::int64_t step) const { return tested_ == step; }

  /// The registers and slots that hold what this step made.
  [[nodiscard]] std::vector<x86::Operand> holders_of(std::int64_t step) const;

  /// From now on, arithmetic keeps only errors, so that loops reach a state that they had before.
  void stop_counting() { counts_ = false; }
  [[nodiscard]] std::uint64_t hash() const;

 private:
  struct Slot {
    Word word;
    unsigned size = 0;
  };

  [[nodiscard]] std::optional<std::int64_t> slot_of(const x86::Operand& operand) const;
  [[nodiscard]] Word read(const x86::Operand& operand) const;
  void write(const x86::Operand& operand, Word word);
  [[nodiscard]] Word fresh(Word::Origin origin = Word::Origin::computed) const;
  [[nodiscard]] Word calculate(const Node& node) const;
  void compare(const Node& node);
  void move_if(const Node& node, std::optional<std::uint64_t> flags);
  void move_stack(std::int64_t distance);
  void call(const Node& node);
  void run_other(const Node& node);
  void forget_escaped();

  std::array<Word, x86::kGeneralRegisterCount> registers_;
  std::map<std::int64_t, Slot> slots_;
  std::int64_t escaped_ = INT64_MAX;  // The lowest slot whose address was taken.
  std::optional<std::uint64_t> flags_;
  std::optional<std::int64_t> tested_;
  std::int64_t step_ = 0;
  bool counts_ = true;
};

}  // namespace why
