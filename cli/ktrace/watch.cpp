#include <memory>

#include "base/text.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/showing.h"
#include "trace/script/csv_printer.h"
#include "trace/script/json_printer.h"
#include "trace/script/pretty_printer.h"
#include "trace/script/text_printer.h"

namespace cli::ktrace {
namespace {

/// In the order of their names in watch().
enum class WatchFormat { pretty, text, json, csv };

struct WatchFlags {
  LiveFlags live;
  ShowingFlags showing;
  bool raw = false;
};

std::unique_ptr<trace::model::Consumer> make_printer(WatchFormat format, const WatchFlags& flags,
                                                     trace::model::Session& session,
                                                     trace::format::Output& out) {
  namespace script = trace::script;
  if (format == WatchFormat::pretty)
    return std::make_unique<script::PrettyPrinter>(session, out, flags.showing.pretty());
  if (format == WatchFormat::json) return std::make_unique<script::JsonPrinter>(session, out);
  if (format == WatchFormat::csv) {
    return std::make_unique<script::CsvPrinter>(session, out,
                                                flags.live.stream.setting.capture.sampling.stacks);
  }
  return std::make_unique<script::TextPrinter>(
      session, out,
      script::TextOptions{.nanoseconds = flags.showing.nanoseconds, .show_losses = true});
}

int watch(WatchFlags& flags) {
  LiveFlags& live = flags.live;
  if (live.format.empty()) live.format = flags.raw ? "text" : usual_format();
  const auto format =
      static_cast<WatchFormat>(choose("--format", live.format, {"pretty", "text", "json", "csv"}));
  if (live.stream.recording == "-")
    throw UsageError({.message = "-o needs a file: the events are printed to standard output"});
  live.settle();
  if (flags.raw) live.stream.session.decoding = trace::format::Decoding::raw;
  const bool is_pretty = format == WatchFormat::pretty;
  live.stream.session.stacks.inlined = is_pretty;
  live.stream.setting.needs_user_maps = live.stream.setting.capture.sampling.stacks;
  hide_readers(live);

  ReportingTargets targets(live.choice, false);
  using Reading = live::Subjects::Reading;
  live::Stream stream(live.stream, targets, [&](live::Subjects& subjects) {
    subjects.add_all(live.subjects, is_pretty ? Reading::for_people : Reading::as_written);
  });
  trace::format::Output out;
  const auto printer = make_printer(format, flags, stream.session(), out);
  return show_events(live, stream, flags.showing.limit, *printer,
                     [](std::uint64_t count) { return base::counted(count, "event"); });
}

}  // namespace

Command watch_command() {
  const auto flags = std::make_shared<WatchFlags>();
  LiveFlags& live = flags->live;
  live.format.clear();
  const std::vector<Option> own = {
      {"-o,--output", "FILE", "Keep what is shown as a recording too", &live.stream.recording},
      {"--raw", "", "Show the fields as the kernel recorded them", &flags->raw}};
  return {.name = "watch",
          .summary = "Print events as they happen, from probes that last only as long as it runs.",
          .examples =
              "  ktrace watch 'do_sys_openat2 filename:string' -- ls\n"
              "  ktrace watch 'vfs_read%return count $retval' --where 'retval < 0'\n"
              "  ktrace watch sched:sched_process_exec -n 10",
          .options = join_options({live.subject_options(), flags->showing.options(live), own,
                                   live.options("pretty|text|json|csv", kUsualFormat)}),
          .operands = live.operands("SPEC_OR_EVENT..."),
          .run = [flags] { return watch(*flags); }};
}

}  // namespace cli::ktrace
