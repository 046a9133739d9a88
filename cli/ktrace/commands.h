#pragma once
#include "cli/command.h"

// ktrace's subcommands. Each is defined in the file of its name.
namespace cli::ktrace {

Command script_command();
Command report_command();

}  // namespace cli::ktrace
