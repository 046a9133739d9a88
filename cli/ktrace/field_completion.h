#pragma once
#include <optional>

#include "cli/completion.h"

namespace cli::ktrace {

/// Completes the value of an option that names fields, such as --where or --by, from the specs and
/// events before it, or from the recording. Nothing for any other option.
[[nodiscard]] std::optional<Completions> complete_fields(const Unfinished& value);

/// "EINVAL" and all the others.
[[nodiscard]] std::vector<std::string> errno_names();

}  // namespace cli::ktrace
