#include "live/writes.h"

#include <fmt/core.h>

#include <memory>

#include "base/text.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/showing.h"
#include "trace/script/write_printer.h"

namespace cli::ktrace {
namespace {

struct WritesFlags {
  LiveFlags live;
  ShowingFlags showing;
  std::optional<std::string> at;
};

int show_writes(WritesFlags& flags) {
  LiveFlags& live = flags.live;
  if (live.subjects.size() != 1) {
    throw UsageError({.message = "writes takes one expression",
                      .hint = "a function goes after --at, and a command after --"});
  }
  const ShownAs format = settle_format(live.format);
  const bool is_json = format == ShownAs::json;
  live.settle();
  live.stream.session.stacks.inlined = !is_json;
  live.stream.setting.needs_user_maps = live.stream.setting.capture.sampling.stacks;
  hide_readers(live);

  ReportingTargets targets(live.choice, false);
  live::Writes writes(live.stream, targets, live.subjects.front(), flags.at,
                      format == ShownAs::pretty);
  live.warn_of(writes.watchpoint().warnings);
  trace::format::Output out;
  trace::script::WritePrinter printer(writes.stream().session(), out,
                                      {writes.watchpoint().name, is_json, flags.showing.pretty()});
  return show_events(live, writes.stream(), flags.showing.limit, printer, [&](std::uint64_t count) {
    std::string summary = base::counted(count, "write");
    if (const std::uint64_t others = writes.of_other_tasks(); others > 0)
      summary += fmt::format(", {} more by tasks that are not traced", others);
    return summary;
  });
}

}  // namespace

Command writes_command() {
  const auto flags = std::make_shared<WritesFlags>();
  LiveFlags& live = flags->live;
  live.format.clear();
  Option where = where_option("-w,--where", live.where);
  where.help = "Only writes for which this holds, such as 'new > old'; several must all hold";
  const std::vector<Option> own = {
      {"--at", "SPEC", "Take EXPR's object from the first hit of this function or line",
       &flags->at},
      where};
  return {.name = "writes",
          .summary = "Show each write to a variable of the kernel, with its values and its line.",
          .examples =
              "  ktrace writes sysctl_overcommit_ratio\n"
              "  ktrace writes 'inode->i_mode' --at chmod_common -g -- ./install.sh\n"
              "  ktrace writes nr_threads --where 'new > old' -n 10",
          .options = join_options({own, flags->showing.options(live),
                                   without_programs(live.options(kShownAsNames, kUsualFormat))}),
          .operands = live.operands("EXPR"),
          .run = [flags] { return show_writes(*flags); }};
}

}  // namespace cli::ktrace
