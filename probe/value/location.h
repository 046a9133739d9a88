#pragma once
#include <optional>
#include <vector>

#include "dwarf/location.h"
#include "probe/value/frame.h"

// Runs DWARF's stack machine on values that only the firing probe will know.
namespace probe {

/// Where `variable` is at the frame's site. Nothing if the debuginfo gives it no place there.
[[nodiscard]] std::optional<std::vector<Piece>> locate(const dwarf::Die& variable, Frame& frame);

/// The word that an expression leaves. May call refuse_value().
[[nodiscard]] Expr compute(const dwarf::Expression& expression, Frame& frame);

[[nodiscard]] Absence in_vector_register();

}  // namespace probe
