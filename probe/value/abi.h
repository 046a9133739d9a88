#pragma once
#include <vector>

#include "dwarf/type.h"
#include "probe/value/object.h"

// Where C passes values, by an architecture's calling convention. `machine` is an EM_* constant.
namespace probe {

/// Each parameter of a function of this type, at its first instruction.
[[nodiscard]] std::vector<Object> passed_parameters(const dwarf::TypePtr& function,
                                                    unsigned machine);

/// The `index`th argument, from 0, if all are words.
[[nodiscard]] Piece passed_word(unsigned index, unsigned machine);

/// A result of this type, when the function has returned.
[[nodiscard]] std::vector<Piece> returned_value(const dwarf::TypePtr& type, unsigned machine);

}  // namespace probe
