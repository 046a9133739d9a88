#include <fmt/format.h>

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/json.h"
#include "cli/kprobe/output.h"
#include "tracefs/probes/listing.h"

namespace cli::kprobe {
namespace {

struct ListFlags {
  bool verbose = false;
  bool json = false;
  std::vector<std::string> globs;
};

int list(const ListFlags& flags) {
  if (flags.globs.size() > 1)
    throw UsageError({.message = "list takes one glob", .hint = "put it in quotes"});
  const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  const auto probes =
      list_probes(tracefs, tracefs::EventPattern(flags.globs.empty() ? "*" : flags.globs[0]));
  auto counts = flags.verbose || flags.json ? tracefs.counts()
                                            : std::map<tracefs::EventName, tracefs::Counts>();
  for (const tracefs::Listed& probe : probes) {
    if (probe.file_change) warn(probe.file_change->problem);
  }
  if (flags.json) {
    print_json(probes, counts);
    return 0;
  }
  for (const tracefs::Listed& probe : probes) {
    print_event(probe.event, probe.places, probe.values);
    if (!flags.verbose) continue;
    if (!probe.spec.empty()) print_line("  spec: " + probe.spec);
    for (const tracefs::Definition& site : probe.sites) print_line("  " + to_text(site));
    fmt::print("  hits: {}, misses: {}\n", counts[probe.event].hits, counts[probe.event].misses);
  }
  return 0;
}

}  // namespace

Command list_command() {
  const auto flags = std::make_shared<ListFlags>();
  return {
      .name = "list",
      .summary = "Show the probes that the kernel has, whoever added them.",
      .examples = "  kprobe list\n  kprobe list -v 'probe:vfs_*'",
      .options = {{"-v,--verbose", "", "Also show definitions, hits and misses", &flags->verbose},
                  {"--json", "", "Print JSON", &flags->json}},
      .operands = {"[GLOB]", &flags->globs},
      .run = [flags] { return list(*flags); }};
}

}  // namespace cli::kprobe
