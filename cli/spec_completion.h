#pragma once
#include "cli/completion.h"

namespace cli {

/// Completes a spec, for the target that the options before it name.
[[nodiscard]] Completions complete_spec(const Unfinished& spec);

}  // namespace cli
