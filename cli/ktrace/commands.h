#pragma once
#include "cli/command.h"

// ktrace's subcommands. Each is defined in the file of its name, unless a comment names another.
namespace cli::ktrace {

Command annotate_command();
Command diff_command();
Command export_command();
Command hist_command();
Command inject_command();
Command latency_command();
Command list_command();
Command print_command();
Command record_command();
Command report_command();
Command script_command();
Command top_command();
Command watch_command();
Command why_command();
Command graph_command();
Command writes_command();

// analyses.cpp
Command kmem_command();
Command lock_command();
Command sched_command();
Command timechart_command();

// build_ids.cpp
Command archive_command();
Command buildid_cache_command();
Command buildid_list_command();

}  // namespace cli::ktrace
