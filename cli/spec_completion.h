#pragma once
#include <string>

#include "cli/completion.h"
#include "probe/target/targets.h"

namespace cli {

/// The value of an option before `value`, with "~/" expanded; empty if there is none.
[[nodiscard]] std::string option_value(const Unfinished& value, const std::string& name);
/// The target that those options name.
[[nodiscard]] probe::TargetChoice chosen_target(const Unfinished& value);

// These complete for that target.
[[nodiscard]] Completions complete_spec(const Unfinished& spec);
[[nodiscard]] Completions complete_type(const Unfinished& type);
[[nodiscard]] Completions complete_system_call(const Unfinished& call);

}  // namespace cli
