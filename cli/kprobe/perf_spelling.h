#pragma once
#include <string>
#include <vector>

#include "cli/command.h"

namespace cli::kprobe {

using Arguments = std::vector<std::string>;

/// A command line that may use perf probe's flags, as calls that each start with a subcommand of
/// `tool`. There are two if it both deletes and adds. Throws a UsageError.
[[nodiscard]] std::vector<Arguments> translate(const Arguments& typed, const Command& tool);

/// The same for a line that is being completed, whose last word is unfinished.
[[nodiscard]] Arguments translate_unfinished(Arguments words, const Command& tool);

}  // namespace cli::kprobe
