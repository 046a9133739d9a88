#include <fmt/format.h>

#include <memory>

#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/json.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"

namespace cli::kprobe {
namespace {

struct MarkersFlags {
  probe::TargetChoice target;
  bool json = false;
};

int markers(const MarkersFlags& flags) {
  if (flags.target.binary.empty())
    throw UsageError({.message = "markers needs a program or library", .hint = "name it with -x"});
  ReportingTargets targets(flags.target, true);
  const std::vector<elf::Marker> all = elf::markers(*targets.chosen().code());
  if (all.empty()) warn({.message = targets.chosen().title() + " has no markers"});
  if (flags.json) {
    print_json(all);
    return 0;
  }
  for (const elf::Marker& marker : all) {
    std::string line = fmt::format("%{}:{}", marker.provider, marker.name);
    for (std::size_t index = 0; index < marker.arguments.size(); ++index)
      line += fmt::format(" arg{}={}", index + 1, marker.arguments[index]);
    print_line(fmt::format("{} (at {}{})", line, targets.chosen().describe(marker.address),
                           marker.semaphore == 0 ? "" : ", behind a semaphore"));
  }
  return 0;
}

}  // namespace

Command markers_command() {
  const auto flags = std::make_shared<MarkersFlags>();
  std::vector<Option> options =
      target_options(flags->target, {{"--json", "", "Print JSON", &flags->json}});
  std::erase_if(options, [](const Option& each) {
    return each.names != "--json" && each.names != "-x,--exec" && each.names != "--target-ns";
  });
  return {.name = "markers",
          .summary = "Show the SDT markers of a program or library, and their arguments.",
          .examples = "  kprobe markers -x libc",
          .options = options,
          .run = [flags] { return markers(*flags); }};
}

}  // namespace cli::kprobe
