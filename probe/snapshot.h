#pragma once
#include <string_view>
#include <vector>

#include "probe/pairs.h"
#include "probe/query/completion.h"

// Values that are read now, and at no place in the code: expressions over the kernel's globals.
namespace probe {

/// A tap with one site that is nowhere, whose outputs are the arguments' values. Its target is the
/// chosen one, or the loaded module that has one of the variables. Throws for a value that only a
/// probe has. `decodes_unasked` is as in Options.
[[nodiscard]] Tap plan_snapshot(const std::vector<Argument>& arguments, Targets& targets,
                                bool decodes_unasked);

/// A tap for outputs that no probe reads.
[[nodiscard]] Tap tap_without_place(std::vector<Output> outputs, Target& target);

/// As complete(), for the start of such an expression.
[[nodiscard]] NextWords complete_global(std::string_view text, Targets& targets);

}  // namespace probe
