#pragma once
#include "cli/command.h"

// kprobe's subcommands. Each is defined in the file of its name.
namespace cli::kprobe {

Command add_command();
Command list_command();
Command del_command();
Command lines_command();
Command vars_command();
Command funcs_command();
Command type_command();
Command markers_command();
Command save_command();
Command load_command();
Command doctor_command();

}  // namespace cli::kprobe
