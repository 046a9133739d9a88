#pragma once
#include "cli/command.h"

// ktrace's subcommands. Each is defined in the file of its name.
namespace cli::ktrace {

Command script_command();
Command archive_command();
Command buildid_cache_command();
Command buildid_list_command();
Command hist_command();
Command latency_command();
Command watch_command();
Command why_command();
Command inject_command();
Command list_command();
Command record_command();
Command report_command();
Command annotate_command();
Command diff_command();
Command export_command();
Command kmem_command();
Command lock_command();
Command sched_command();
Command timechart_command();
Command top_command();

}  // namespace cli::ktrace
