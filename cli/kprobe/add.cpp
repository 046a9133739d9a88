#include <fmt/format.h>

#include <memory>

#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"
#include "probe/query/queries.h"

namespace cli::kprobe {
namespace {

struct AddCommandFlags : AddFlags {
  probe::TargetChoice target;
  bool no_inlines = false;
  std::optional<std::uint64_t> max_active;
  std::optional<std::uint64_t> max_sites;
  std::vector<std::string> files;
  std::vector<std::string> specs;
};

int add(AddCommandFlags& flags) {
  if (flags.max_active &&
      (*flags.max_active == 0 || *flags.max_active > tracefs::kMostActiveCalls)) {
    throw UsageError(
        {.message = fmt::format("--max-active takes 1 to {}", tracefs::kMostActiveCalls)});
  }
  const std::vector<probe::Spec> specs = read_specs(flags.specs, flags.files);
  ReportingTargets targets(flags.target, flags.dry_run);
  if (!flags.dry_run) {  // Missing debuginfo matters only once probes are possible at all.
    tracefs::Tracefs::find().require(flags.target.binary.empty() ? tracefs::ProbeKind::kprobe
                                                                 : tracefs::ProbeKind::uprobe);
  }
  for (const base::Diagnostic& doubt : doubt_quotes(flags.specs, targets)) warn(doubt);
  tracefs::ProbeSet set =
      tracefs::make_probes(specs, targets, flags.no_inlines,
                           {.max_active = static_cast<unsigned>(flags.max_active.value_or(0))});
  std::size_t sites = 0;
  for (const tracefs::Probe& probe : set.probes) sites += probe.sites.size();
  if (flags.max_sites && sites > *flags.max_sites) {
    throw base::Error({.message = fmt::format("this takes {} probes, and --max-probes allows {}",
                                              sites, *flags.max_sites)});
  }
  add_or_print(std::move(set), flags);
  return 0;
}

}  // namespace

Command add_command() {
  const auto flags = std::make_shared<AddCommandFlags>();
  return {
      .name = "add",
      .summary = "Add probes: all of them, or none.",
      .examples =
          "  kprobe add 'vfs_read foo=file count file->f_mode'\n"
          "  kprobe add 'vfs_read:12 ret' 'vfs_read%return $retval'\n"
          "  kprobe add -x libc 'malloc bytes=$arg1:u64'\n"
          "  kprobe add -n -k vmlinux 'fs/read_write.c:470 $vars'",
      .options = target_options(
          flags->target,
          {{"-n,--dry-run", "", "Print the definitions, and change nothing", &flags->dry_run},
           {"-f,--force", "", "If an event's name is taken, take a free one", &flags->force},
           {"--file", "FILE", "Read specs from a file, one to a line; - is standard input",
            &flags->files},
           {"--no-inlines", "", "Leave out the copies of a function that are inlined",
            &flags->no_inlines},
           {"--max-active", "N", "Calls that a kernel return probe follows at once (default: 1024)",
            &flags->max_active},
           {"--max-probes", "N", "Fail if more sites than this would be probed", &flags->max_sites},
           {"-v,--verbose", "", "Also print the definitions, and all that was skipped",
            &flags->verbose},
           {"-q,--quiet", "", "Do not print what was added", &flags->quiet}}),
      .operands = {"SPEC...", &flags->specs},
      .run = [flags] { return add(*flags); }};
}

}  // namespace cli::kprobe
