#include <fmt/core.h>

#include <memory>

#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/showing.h"
#include "cli/target_options.h"
#include "live/readings.h"
#include "probe/snapshot.h"
#include "trace/format/output.h"

namespace cli::ktrace {
namespace {

struct PrintFlags {
  std::vector<std::string> expressions;
  probe::TargetChoice choice;
  std::string format;
};

int print_values(PrintFlags& flags) {
  const ShownAs format = settle_format(flags.format);
  std::vector<probe::Argument> arguments;
  for (const std::string& text : flags.expressions)
    std::ranges::move(probe::parse_arguments(text), std::back_inserter(arguments));
  ReportingTargets targets(flags.choice, false);
  const live::Readings readings(plan_snapshot(arguments, targets, format == ShownAs::pretty));
  trace::format::Output out;
  if (format == ShownAs::json) {
    readings.print_json(out);
  } else {
    readings.print_text(out);
  }
  out.flush();
  return 0;
}

}  // namespace

Command print_command() {
  const auto flags = std::make_shared<PrintFlags>();
  const Option format{"--format", kShownAsNames,
                      fmt::format("How to print (default: {})", kUsualFormat), &flags->format};
  return {.name = "print",
          .summary = "Print values from the running kernel's memory, now, with no probe.",
          .examples =
              "  ktrace print init_uts_ns.name.release\n"
              "  ktrace print jiffies_64 root='init_task.fs->root.dentry->d_sb->s_id'\n"
              "  ktrace print 'tcp_prot.*' --format json",
          .options = join_options({{format}, without_programs(cli::target_options(flags->choice))}),
          .operands = {.usage = "[NAME=]EXPR...", .target = &flags->expressions, .required = true},
          .run = [flags] { return print_values(*flags); }};
}

}  // namespace cli::ktrace
