#pragma once
#include <cstdint>
#include <vector>

#include "dwarf/die.h"

namespace dwarf {

/// One copy of a function's code: out of line, or inlined into another.
struct Instance {
  Die die;
  Die function;  // The out-of-line function that holds it, or the same as `die`.

  [[nodiscard]] bool is_inlined() const { return die != function; }
};

/// Nested functions, inlined calls and blocks, from the out-of-line function inward.
using Scopes = std::vector<Die>;

[[nodiscard]] inline bool is_function(const Die& scope) {
  return scope.tag() != DW_TAG_lexical_block;
}

/// The copies within `scope`, a unit or a function, each before those inlined into it.
[[nodiscard]] std::vector<Instance> instances_in(const Die& scope);

/// The out-of-line function of `unit` whose code includes `address`, or none.
[[nodiscard]] Die function_at(const Die& unit, std::uint64_t address);

/// The scopes from `function` to the innermost that includes `address`.
[[nodiscard]] Scopes scopes_at(const Die& function, std::uint64_t address);

/// The scopes that end with the instance.
[[nodiscard]] Scopes scopes_of(const Instance& instance);

/// The parameters and variables that `scope` declares. A copy lacks entries for those that were
/// optimized away, and for static ones: they come from its origin.
[[nodiscard]] std::vector<Die> variables_in(const Die& scope);

/// The blocks of one function at any depth, without those of the calls inlined into it.
[[nodiscard]] std::vector<Die> blocks_in(const Die& function);

/// Whether the compiler moved the function's variables about, as it does from -O1 on.
[[nodiscard]] bool is_optimized(const Die& function);

}  // namespace dwarf
