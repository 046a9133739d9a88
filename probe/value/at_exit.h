#pragma once
#include <cstdint>

#include "probe/value/object.h"

// A return reads through a parameter by what the call's entry has kept: registers, and the words of
// the stack that hold parameters, which the function is free to overwrite. Each is an Expr of the
// kind `at_entry`.
namespace probe {

/// A variable of a function's entry, as its return can read it.
[[nodiscard]] Object kept_from_entry(Object variable, unsigned machine);

/// What the entry must read for the `at_entry` with this number.
[[nodiscard]] Expr entry_word(std::uint64_t number, unsigned machine);

}  // namespace probe
