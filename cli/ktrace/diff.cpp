#include "trace/profile/diff.h"

#include <memory>

#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/profile_input.h"

namespace cli::ktrace {
namespace {

struct DiffFlags {
  InputFlags input;
  ViewFlags view{.children = false};
  std::vector<std::string> paths;
  bool json = false;
};

int run(DiffFlags& flags) {
  if (flags.paths.size() > 2) throw UsageError({.message = "diff compares two recordings"});
  if (flags.paths.size() < 2) flags.paths.insert(flags.paths.begin(), "perf.data.old");
  if (flags.paths.size() < 2) flags.paths.emplace_back("perf.data");
  const trace::profile::View view = flags.view.view(flags.input, {"dso", "symbol"});
  const bool needs_stacks = view.children || view.is_parent;
  flags.input.path = flags.paths[0];
  ProfileInput before(flags.input, view.keys, needs_stacks);
  flags.input.path = flags.paths[1];
  ProfileInput after(flags.input, view.keys, needs_stacks);
  trace::format::Output out;
  if (flags.json) {
    trace::profile::print_diff_json(before.profile(), after.profile(), view, out);
  } else {
    trace::profile::print_diff(before.profile(), after.profile(), view, out);
  }
  before.finish();
  after.finish();
  return 0;
}

}  // namespace

Command diff_command() {
  const auto flags = std::make_shared<DiffFlags>();
  return {.name = "diff",
          .summary = "Compare the profiles of two recordings.",
          .examples =
              "  ktrace diff\n"
              "  ktrace diff before.data after.data --sort comm",
          .options = join_options(
              {{format_option(flags->json),
                {"--children", "", "Add the samples of a function's callees to its own",
                 &flags->view.children}},
               flags->view.grouping_options(),
               flags->input.selection_options(),
               flags->input.symbol_options()}),
          .operands = {"[[BEFORE] AFTER]", &flags->paths},
          .run = [flags] { return run(*flags); }};
}

}  // namespace cli::ktrace
