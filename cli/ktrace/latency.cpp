#include <fmt/core.h>

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/live_flags.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/showing.h"
#include "live/timing.h"
#include "trace/script/pretty_printer.h"
#include "trace/script/text_printer.h"
#include "trace/summary/latency_printer.h"

namespace cli::ktrace {
namespace {

struct LatencyFlags {
  LiveFlags live;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::vector<std::string> keys;
  std::uint64_t slowest = 5;
};

void check_usage(const LatencyFlags& flags) {
  const std::size_t functions = flags.live.subjects.size();
  if (flags.from || flags.to ? !flags.from || !flags.to || functions > 0 : functions != 1) {
    throw UsageError({.message = "latency takes one function, or else --from and --to",
                      .hint = "a spec with values goes in quotes; a command goes after --"});
  }
  if (flags.from && flags.keys.empty()) {
    throw UsageError({.message = "--from and --to need --key",
                      .hint = "name the fields that both have in common, or tid within a thread"});
  }
  if (!flags.from && !flags.keys.empty())
    throw UsageError({.message = "--key needs --from and --to"});
}

void print_timing(live::Timing& timing, ShownAs format,
                  const trace::script::PrettyOptions& pretty) {
  trace::model::Session& session = timing.stream().session();
  trace::format::Output out;
  if (format == ShownAs::json) {
    print_latency_json(timing.latency(), timing.missed(), session, out);
  } else if (format == ShownAs::pretty) {
    trace::script::PrettyPrinter printer(session, out, pretty);
    print_latency_text(timing.latency(), timing.missed(), session, out, printer);
  } else {
    trace::script::TextPrinter printer(session, out, {});
    print_latency_text(timing.latency(), timing.missed(), session, out, printer);
  }
  out.flush();
}

int latency(LatencyFlags& flags) {
  check_usage(flags);
  LiveFlags& live = flags.live;
  const ShownAs format = settle_format(live.format);
  live.settle();
  live.stream.session.stacks.inlined = format == ShownAs::pretty;
  ReportingTargets targets(live.choice, false);
  live::Timing timing(live.stream, targets,
                      {.from = flags.from ? *flags.from : live.subjects.front(),
                       .to = flags.to,
                       .keys = split_list(flags.keys),
                       .slowest = flags.slowest});
  const trace::script::PrettyOptions pretty = ShowingFlags().pretty();
  return live.run(timing.stream(), timing.consumer(), "measuring", [&] {
    print_timing(timing, format, pretty);
    std::ranges::for_each(timing.warnings(), warn);
    std::string summary = base::counted(timing.latency().percentiles().count(), "duration");
    if (const std::uint64_t open = timing.unended().open; open > 0)
      summary += fmt::format(", {} not ended", open);
    return summary;
  });
}

}  // namespace

Command latency_command() {
  const auto flags = std::make_shared<LatencyFlags>();
  flags->live.format.clear();
  const std::vector<Option> own = {
      {"--from", "SPEC_OR_EVENT", "Measure from this event", &flags->from},
      {"--to", "SPEC_OR_EVENT", "Measure to this event, in any thread", &flags->to},
      {"--key", "FIELDS",
       "Pair the two events by these fields; write FROM=TO if their names differ", &flags->keys},
      {"--slowest", "N", "Show the N slowest (default: 5)",
       [&slowest = flags->slowest](const std::string& text) {
         slowest = parse_number("--slowest", text, 0, 100'000);
       }},
      {"-g", "", "Show the call stacks of the slowest",
       &flags->live.stream.setting.capture.sampling.stacks}};
  return {.name = "latency",
          .summary = "Measure how long calls take, or the time from one event to another.",
          .examples =
              "  ktrace latency vfs_fsync_range -d 30s\n"
              "  ktrace latency 'vfs_read count file->f_path.dentry->d_name.name:string' -- make\n"
              "  ktrace latency --from block:block_rq_issue --to block:block_rq_complete --key "
              "dev,sector",
          .options = join_options({own, flags->live.subject_options(),
                                   flags->live.options(kShownAsNames, kUsualFormat)}),
          .operands = flags->live.operands("[SPEC]", false),
          .run = [flags] { return latency(*flags); }};
}

}  // namespace cli::ktrace
