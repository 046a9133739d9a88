#pragma once
#include <string>

#include "cli/command.h"

namespace cli {

/// The tool's page for man(1), made of what its --help says.
[[nodiscard]] std::string manual_of(const Command& tool);

}  // namespace cli
