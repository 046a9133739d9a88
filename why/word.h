#pragma once
#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "why/code.h"

namespace why {

/// One execution of a node, within one call.
struct Step {
  Place place = 0;
  std::uint32_t clues = 0;  // How many the call had given before it.

  auto operator<=>(const Step&) const = default;
};

/// What is known of a register or a stack slot, and which step put it there.
struct Word {
  enum class Kind : std::uint8_t { unknown, constant, stack_address };
  enum class Origin : std::uint8_t {
    argument,
    literal,
    result,   // Of a call.
    stored,   // By a callee, through a pointer that it was given.
    loaded,   // From an object that is not the function's own.
    chosen,   // By the flags, without a branch.
    faulted,  // By the kernel's handler of a fault.
    symbol,   // It is the address of something static.
    computed,
  };

  Kind kind = Kind::unknown;
  Origin origin = Origin::argument;
  bool is_observed = false;   // It is constant only because a probe has seen a callee return it.
  bool is_of_helper = false;  // It is a literal that stands for Node::returned_constant.
  bool is_negated = false;    // Since it was loaded.
  bool is_ruled_out = false;  // It is unknown, but is not the value in question.
  std::uint8_t part = 0;      // Tells the words of one step apart. Of an argument, its register.
  std::int32_t offset = 0;    // What has been added to a pointer, which leads to a member.
  /// A stack address counts from the stack pointer at entry. Of a word that was loaded, this is the
  /// offset of its member, or kAnyMember.
  std::uint64_t bits = 0;
  Step step;

  static constexpr std::uint64_t kAnyMember = UINT32_MAX;
  /// Added to `part` when a word changes its value and keeps its origin.
  static constexpr std::uint8_t kChanged = 64;

  [[nodiscard]] bool is_constant() const { return kind == Kind::constant; }
  /// Whether it is an errno, as an int or as a long.
  [[nodiscard]] bool is_error() const;
  [[nodiscard]] bool is_copy_of(const Word& other) const {
    return step == other.step && part == other.part && origin == other.origin;
  }
  /// The same, but either may have been narrowed or negated since.
  [[nodiscard]] bool is_of_same_step(const Word& other) const {
    return step == other.step && part % kChanged == other.part % kChanged && origin == other.origin;
  }
};

/// A call's result that wants an explanation.
struct Failure {
  std::int64_t value = 0;  // Mostly a negative errno, or 0 for NULL.
  unsigned size = 8;       // Of the return type.
  std::string_view name;   // What the source calls it: "EINVAL", "NULL", "false". It may be empty.

  [[nodiscard]] Failure as_int() const { return {value, std::min(size, 4U), name}; }
  /// Whether a register with these bits holds it.
  [[nodiscard]] bool is_in(std::uint64_t bits) const {
    return (bits ^ static_cast<std::uint64_t>(value)) << (64 - 8 * size) == 0;
  }
};

/// The value whose origin in one call is wanted.
struct Goal {
  /// It is one that the call has written to memory, and not its result.
  struct Store {
    std::uint64_t member = Word::kAnyMember;
    std::uint32_t clues = UINT32_MAX;  // It was written by the time that there were so many.
    bool may_be_in_frame = false;      // It was read while this call was still running.
    std::optional<Failure> result;     // What the call has returned, if that means anything.
    std::optional<unsigned> given_in;  // The call is supposed to have got it in this register.
  };

  std::optional<Failure> failure;  // Nothing stands for any errno.
  std::optional<Store> store;

  [[nodiscard]] bool is_met_by(const Word& word) const {
    return failure ? word.is_constant() && failure->is_in(word.bits) : word.is_error();
  }
};

}  // namespace why
