#pragma once
#include <functional>
#include <string>

#include "cli/command.h"
#include "trace/record/options.h"

namespace cli::ktrace {

/// A subcommand called "record", with all of record's flags, for an analysis that knows its events.
/// `prepare` adds them, and whatever else it needs, to what the user asked for.
[[nodiscard]] Command record_command_with(
    std::string summary, std::function<void(trace::record::CaptureOptions&)> prepare);

}  // namespace cli::ktrace
