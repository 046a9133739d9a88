#include <fmt/format.h>

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/output.h"
#include "tracefs/probes/remove.h"

namespace cli::kprobe {
namespace {

struct DelFlags {
  bool dry_run = false;
  bool quiet = false;
  std::vector<std::string> globs;
};

int del(const DelFlags& flags) {
  std::vector<tracefs::EventPattern> patterns;
  for (const std::string& list : flags.globs) {
    for (const std::string_view glob : base::split(list, ',')) patterns.emplace_back(glob);
  }
  tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  const tracefs::Removal removal = remove_probes(tracefs, patterns, flags.dry_run);
  for (const tracefs::EventName& event : removal.removed) {
    if (!flags.quiet)
      print_line(fmt::format("{} {}", flags.dry_run ? "would remove" : "removed", event.text()));
  }
  for (const base::Diagnostic& warning : removal.warnings) {
    if (!flags.quiet) warn(warning);
  }
  for (const base::Diagnostic& failure : removal.failures) report_error(failure);
  return removal.failures.empty() ? 0 : 1;
}

}  // namespace

Command del_command() {
  const auto flags = std::make_shared<DelFlags>();
  return {.name = "del",
          .summary = "Remove probes.",
          .examples =
              "  kprobe del vfs_read\n  kprobe del 'probe:*'\n"
              "  kprobe del '*'        # all that kprobe added, in any group",
          .options = {{"-n,--dry-run", "", "Print what would be removed, and change nothing",
                       &flags->dry_run},
                      {"-q,--quiet", "", "Print only errors", &flags->quiet}},
          .operands = {"GLOB...", &flags->globs, true},
          .run = [flags] { return del(*flags); }};
}

}  // namespace cli::kprobe
