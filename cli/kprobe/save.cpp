#include <memory>

#include "base/output_file.h"
#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"
#include "probe/query/queries.h"
#include "tracefs/probes/saved.h"

namespace cli::kprobe {
namespace {

struct SaveFlags {
  probe::TargetChoice target;
  bool no_inlines = false;
  std::string output = "-";
  std::vector<std::string> files;
  std::vector<std::string> specs;
};

int save(const SaveFlags& flags) {
  const std::vector<probe::Spec> specs = read_specs(flags.specs, flags.files);
  ReportingTargets targets(flags.target, true);
  for (const base::Diagnostic& doubt : doubt_quotes(flags.specs, targets)) warn(doubt);
  const tracefs::ProbeSet set = tracefs::make_probes(specs, targets, flags.no_inlines);
  const std::string text = to_saved(set.probes);
  print_remarks(set, false);
  base::OutputFile file(flags.output);
  base::write_all(file.fd(), text, file.name());
  file.publish(false);
  return 0;
}

}  // namespace

Command save_command() {
  const auto flags = std::make_shared<SaveFlags>();
  return {.name = "save",
          .summary = "Resolve specs into a file that machines without debuginfo can load.",
          .examples =
              "  kprobe save -k vmlinux 'vfs_read:12 ret' > read.probes\n  kprobe save 'vfs_read "
              "count' | ssh host kprobe load -",
          .options = target_options(
              flags->target,
              {{"-o,--output", "FILE", "Where to write (default: standard output)", &flags->output},
               {"--file", "FILE", "Read specs from a file, one to a line; - is standard input",
                &flags->files},
               {"--no-inlines", "", "Leave out the copies of a function that are inlined",
                &flags->no_inlines}}),
          .operands = {"SPEC...", &flags->specs},
          .run = [flags] { return save(*flags); }};
}

}  // namespace cli::kprobe
