#pragma once
#include "cli/completion.h"

namespace cli::ktrace {

/// Completes events and specs.
[[nodiscard]] Completions complete_value(const Unfinished& value);

}  // namespace cli::ktrace
