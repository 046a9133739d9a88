#pragma once
#include "dwarf/die.h"
#include "dwarf/index.h"
#include "dwarf/type.h"

namespace dwarf {

/// The type that `die` describes: void for none, and a function type for a function.
[[nodiscard]] TypePtr to_type(const Die& die, Index& index);

}  // namespace dwarf
