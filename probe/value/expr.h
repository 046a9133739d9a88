#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "schema/formula.h"

namespace probe {

using schema::Operator;

/// A 64-bit word as it will be known when the probe fires. The functions below fold what they can.
struct Expr {
  enum class Kind : std::uint8_t {
    constant,    // number
    reg,         // The general register with this `number` in DWARF.
    at_entry,    // What that register held when the function was entered; see at_exit.h.
    pc,          // The instruction pointer.
    status,      // Another register that the kernel saves, by its name `text`: "flags".
    argument,    // The function's argument with this `number`, from 0, if all are words.
    result,      // The first register of a result.
    stack,       // The stack pointer, as the user's "$stack".
    stack_slot,  // The word with this `number` above it.
    task,        // The kernel's `current`.
    cpu,         // The number of the CPU.
    task_name,   // This and the next are no words, and can only be read as strings.
    text,        // The string `text`.
    address,     // Of the symbol `text` plus number. Without a symbol, a program's link address.
    load,        // `size` bytes at operands[0], zero-extended.
    bits,        // `size` bits of operands[0], from bit `number` up.
    binary,      // operands[0] op operands[1]
    select,      // operands[0] ? operands[1] : operands[2]
  };

  Kind kind = Kind::constant;
  std::uint64_t number = 0;
  std::string text;
  unsigned size = 0;
  bool is_user = false;  // Of a load.
  Operator op = Operator::add;
  std::vector<Expr> operands;

  [[nodiscard]] bool is_constant() const { return kind == Kind::constant; }
  [[nodiscard]] bool is_text() const { return kind == Kind::task_name || kind == Kind::text; }
  [[nodiscard]] bool is_stack_pointer(unsigned machine) const;
  /// Whether it, or a part of it, passes `test`.
  [[nodiscard]] bool contains(const std::function<bool(const Expr&)>& test) const;
  /// Whether a part of it is `at_entry`.
  [[nodiscard]] bool needs_entry() const;
  /// How many nodes it has.
  [[nodiscard]] std::size_t weight() const;
  bool operator==(const Expr& other) const;
};

[[nodiscard]] Expr constant(std::uint64_t number);
[[nodiscard]] Expr leaf(Expr::Kind kind, std::uint64_t number = 0);
[[nodiscard]] Expr reg(std::uint64_t number);
[[nodiscard]] Expr address(std::string symbol, std::uint64_t offset);
[[nodiscard]] Expr load(Expr from, unsigned size, bool is_user = false);
[[nodiscard]] Expr bits(Expr word, unsigned first, unsigned count);
[[nodiscard]] Expr binary(Operator op, Expr left, Expr right);
[[nodiscard]] Expr select(Expr condition, Expr if_true, Expr if_false);
[[nodiscard]] Expr plus(Expr word, std::uint64_t offset);

/// The whole word whose low `width` bits are those of `word`.
[[nodiscard]] Expr extend(Expr word, unsigned width, bool is_signed);
/// A word, simpler if possible, that agrees with `word` in its low `width` bits.
[[nodiscard]] Expr low_bits(Expr word, unsigned width);

/// `word` as a base and a constant offset.
[[nodiscard]] std::pair<Expr, std::int64_t> split_offset(const Expr& word);

}  // namespace probe
