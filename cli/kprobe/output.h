#pragma once
#include <string>
#include <vector>

#include "tracefs/probes/install.h"
#include "tracefs/probes/lower.h"

// What several subcommands read and print.
namespace cli::kprobe {

/// The specs of the command line, and then those of the files, where "-" is standard input.
[[nodiscard]] std::vector<probe::Spec> read_specs(const std::vector<std::string>& typed,
                                                  const std::vector<std::string>& files);

/// A file of specs or of saved probes, where "-" is standard input.
[[nodiscard]] std::string read_input(const std::string& path);

/// Prints a line that may hold text from files or from the kernel.
void print_line(std::string_view text);

/// "probe:vfs_read (on vfs_read@fs/read_write.c with foo count)", once for each different place.
void print_event(const tracefs::EventName& event, const std::vector<std::string>& places,
                 const std::vector<std::string>& values);

/// The warnings, and what a glob skipped: in full, or counted by reason.
void print_remarks(const tracefs::ProbeSet& set, bool is_verbose);

struct AddFlags {
  bool dry_run = false;
  bool force = false;
  bool verbose = false;
  bool quiet = false;
};

/// Adds the probes and says so, or only prints their definitions.
void add_or_print(tracefs::ProbeSet set, const AddFlags& flags);

}  // namespace cli::kprobe
