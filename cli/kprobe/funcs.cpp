#include <fmt/ranges.h>

#include <memory>

#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/json.h"
#include "cli/kprobe/name_filter.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"
#include "dwarf/debug_info.h"

namespace cli::kprobe {
namespace {

struct FuncsFlags {
  probe::TargetChoice target;
  bool json = false;
  bool no_inlines = false;
  std::string filter = "*";
  std::vector<std::string> globs;
};

int funcs(const FuncsFlags& flags) {
  const NameFilter filter(flags.filter);
  const NameFilter globs(flags.globs.empty() ? "*"
                                             : fmt::format("{}", fmt::join(flags.globs, "|")));
  ReportingTargets targets(flags.target, true);
  probe::Target& target = targets.chosen();
  const auto is_wanted = [&](std::string_view name) {
    return filter.matches(name) &&
           (globs.matches(name) ||
            (target.is_program() && globs.matches(dwarf::last_component(name))));
  };
  // All of a kernel's inlined copies take seconds to find.
  const bool with_inlined =
      !flags.no_inlines &&
      (!flags.globs.empty() || target.image().kind != probe::Image::Kind::kernel);
  const auto functions = list_functions(target, is_wanted, with_inlined);
  if (flags.json) print_json(functions);
  for (const probe::ListedFunction& function : functions) {
    if (!flags.json) print_line(function.name);
  }
  if (functions.empty())
    warn({.message = fmt::format("no function of {} that can be probed matches", target.title())});
  return 0;
}

}  // namespace

Command funcs_command() {
  const auto flags = std::make_shared<FuncsFlags>();
  return {.name = "funcs",
          .summary = "Show the functions that can be probed.",
          .examples =
              "  kprobe funcs 'vfs_*'\n  kprobe funcs -m xfs\n  kprobe funcs -x libc --filter "
              "'str* & !*_l'",
          .options = target_options(
              flags->target,
              {{"--filter", "GLOBS", "Only names that match, as in 'vfs_* & !*at'", &flags->filter},
               {"--no-inlines", "", "Leave out those that exist only inlined", &flags->no_inlines},
               {"--json", "", "Print JSON", &flags->json}}),
          .operands = {"[GLOB...]", &flags->globs},
          .run = [flags] { return funcs(*flags); }};
}

}  // namespace cli::kprobe
