#include <fmt/format.h>

#include <memory>

#include "cli/kprobe/commands.h"
#include "cli/kprobe/output.h"
#include "tracefs/probes/saved.h"

namespace cli::kprobe {
namespace {

struct LoadFlags : AddFlags {
  std::vector<std::string> files;
};

int load(const LoadFlags& flags) {
  if (flags.files.size() > 1)
    throw UsageError(
        {.message = "load takes one file", .hint = "join several: cat FILE... | kprobe load -"});
  tracefs::ProbeSet set{.probes = tracefs::parse_saved(read_input(flags.files[0]), flags.files[0])};
  check_builds(set.probes);
  add_or_print(std::move(set), flags);
  return 0;
}

}  // namespace

Command load_command() {
  const auto flags = std::make_shared<LoadFlags>();
  return {
      .name = "load",
      .summary = "Add saved probes, if this machine has the build that they were made for.",
      .examples = "  kprobe load read.probes",
      .options = {{"-n,--dry-run", "",
                   "Check the builds, print the definitions, and change nothing", &flags->dry_run},
                  {"-f,--force", "", "If an event's name is taken, take a free one", &flags->force},
                  {"-q,--quiet", "", "Do not print what was added", &flags->quiet}},
      .operands = {"FILE", &flags->files, true},
      .run = [flags] { return load(*flags); }};
}

}  // namespace cli::kprobe
