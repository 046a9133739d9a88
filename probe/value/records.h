#pragma once
#include "probe/value/evaluate.h"
#include "probe/value/output.h"

// Whole structs. A probe records their bytes, and a reader is told where each member lies in them.
namespace probe {

constexpr std::uint64_t kMaxRecordSize = 16 << 10;

/// Whether it is a struct, a union, or an array of those or of arrays.
[[nodiscard]] bool has_parts(const dwarf::TypePtr& type);

/// Throws if the object is too large, or partly missing. `decodes_unasked` is as in Options.
[[nodiscard]] Output record_output(const Object& object, Evaluator& evaluator,
                                   bool decodes_unasked);

}  // namespace probe
