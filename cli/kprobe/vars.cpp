#include <fmt/ranges.h>

#include <memory>

#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/json.h"
#include "cli/kprobe/name_filter.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"
#include "tracefs/probes/recipe.h"

namespace cli::kprobe {
namespace {

struct VarsFlags {
  probe::TargetChoice target;
  bool externs = false;
  bool json = false;
  std::string filter = "*";
  std::vector<std::string> words;
};

void print_site(const probe::SiteVariables& site) {
  constexpr std::size_t kWidest = 40;
  print_line(site.label.starts_with(site.place + '@') || site.label == site.place
                 ? site.label
                 : fmt::format("{} at {}", site.label, site.place));
  std::size_t width = 0;
  for (const probe::ListedVariable& each : site.variables) {
    if (!each.absence.reason.empty())
      width = std::max(width, std::min(each.declaration.size(), kWidest));
  }
  for (const auto& each : site.variables) {
    const auto& [reason, hint] = each.absence;
    print_line(reason.empty() ? "    " + each.declaration
                              : fmt::format("  - {:{}}  {}{}{}", each.declaration, width, reason,
                                            hint.empty() ? "" : "; ", hint));
  }
  if (site.variables.empty()) print_line("    (no variables)");
}

int vars(const VarsFlags& flags) {
  const NameFilter filter(flags.filter);
  const probe::Spec spec = probe::parse_spec(fmt::format("{}", fmt::join(flags.words, " ")));
  if (!spec.arguments.empty())
    probe::fail(spec.arguments[0].span, "vars takes a point, and no values");
  ReportingTargets targets(flags.target, true);
  probe::Warnings warnings;
  auto sites = list_variables(spec.point, flags.externs, targets, warnings, tracefs::check_output);
  for (const base::Diagnostic& warning : warnings) warn(warning);
  for (probe::SiteVariables& site : sites) {
    std::erase_if(site.variables,
                  [&](const probe::ListedVariable& each) { return !filter.matches(each.name); });
    if (!flags.json) print_site(site);
  }
  if (flags.json) print_json(sites);
  return 0;
}

}  // namespace

Command vars_command() {
  const auto flags = std::make_shared<VarsFlags>();
  return {
      .name = "vars",
      .summary = "Show the variables at a point, and why any of them cannot be fetched.",
      .examples = "  kprobe vars vfs_read\n  kprobe vars --externs --filter 'jiff*' vfs_read:12",
      .options = target_options(
          flags->target,
          {{"--externs", "", "Also show the globals that the file declares", &flags->externs},
           {"--filter", "GLOBS", "Only names that match, as in 'f* & !file'", &flags->filter},
           {"--json", "", "Print JSON", &flags->json}}),
      .operands = {"POINT", &flags->words, true},
      .run = [flags] { return vars(*flags); }};
}

}  // namespace cli::kprobe
