#include <fmt/ranges.h>
#include <unistd.h>

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/live_flags.h"
#include "cli/ktrace/options.h"
#include "live/output_readers.h"
#include "trace/script/csv_printer.h"
#include "trace/script/json_printer.h"
#include "trace/script/text_printer.h"

namespace cli::ktrace {
namespace {

using trace::model::Consumer;

struct WatchFlags {
  LiveFlags live;
  std::uint64_t limit = UINT64_MAX;
  bool nanoseconds = false;
  bool raw = false;
};

/// Counts what is shown, keeps it, and stops the stream at the limit.
class Shown final : public Consumer {
 public:
  Shown(live::Stream& stream, std::uint64_t limit, Consumer& printer)
      : stream_(stream), limit_(limit), printer_(printer) {}

  void begin() override { printer_.begin(); }
  void sample(const trace::model::Event& event) override {
    printer_.sample(event);
    stream_.keep(event);
    if (++count_ == limit_) stream_.stop();
  }
  void lost(const trace::model::Loss& loss) override { printer_.lost(loss); }
  void pause() override { printer_.pause(); }

  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  live::Stream& stream_;
  std::uint64_t limit_;
  Consumer& printer_;
  std::uint64_t count_ = 0;
};

int watch(WatchFlags& flags) {
  enum { kText, kJson, kCsv };
  LiveFlags& live = flags.live;
  const std::size_t format = choose("--format", live.format, {"text", "json", "csv"});
  if (live.stream.recording == "-")
    throw UsageError({.message = "-o needs a file: the events are printed to standard output"});
  live.settle();
  if (flags.raw) live.stream.session.decoding = trace::format::Decoding::raw;
  ReportingTargets targets(live.choice, false);
  live::Setting& setting = live.stream.setting;
  setting.needs_user_maps = setting.capture.sampling.stacks;
  if (setting.capture.target.is_system_wide())
    setting.hidden_tasks = live::readers_of(STDOUT_FILENO);
  live::Stream stream(live.stream, targets,
                      [&](live::Subjects& subjects) { subjects.add_all(live.subjects); });
  if (!setting.hidden_tasks.empty() && !live.quiet) {
    note(fmt::format("not showing what reads this output: pid {}",
                     fmt::join(setting.hidden_tasks, ", ")));
  }

  trace::model::Session& session = stream.session();
  trace::format::Output out;
  const bool stacks = setting.capture.sampling.stacks;
  std::unique_ptr<Consumer> printer;
  if (format == kJson) printer = std::make_unique<trace::script::JsonPrinter>(session, out);
  if (format == kCsv) printer = std::make_unique<trace::script::CsvPrinter>(session, out, stacks);
  if (format == kText) {
    printer = std::make_unique<trace::script::TextPrinter>(
        session, out,
        trace::script::TextOptions{.nanoseconds = flags.nanoseconds, .show_losses = true});
  }
  Shown shown(stream, flags.limit, *printer);
  return live.run(stream, stream.select(shown), "watching",
                  [&] { return base::counted(shown.count(), "event"); });
}

}  // namespace

Command watch_command() {
  const auto flags = std::make_shared<WatchFlags>();
  LiveFlags& live = flags->live;
  const std::vector<Option> own = {
      {"-g", "", "Show call stacks", &live.stream.setting.capture.sampling.stacks},
      {"-n,--count", "N", "Stop after N events, and end the command",
       [&limit = flags->limit](const std::string& text) {
         limit = parse_number("--count", text, 1);
       }},
      {"-o,--output", "FILE", "Keep what is shown as a recording too", &live.stream.recording},
      {"--ns", "", "Show times in nanoseconds", &flags->nanoseconds},
      {"--raw", "", "Show the fields as the kernel recorded them", &flags->raw}};
  return {.name = "watch",
          .summary = "Print events as they happen, from probes that last only as long as it runs.",
          .examples =
              "  ktrace watch 'do_sys_openat2 filename:string' -- ls\n"
              "  ktrace watch 'vfs_read%return count $retval' --where 'retval < 0'\n"
              "  ktrace watch sched:sched_process_exec -n 10",
          .options = join_options({live.subject_options(), own, live.options("text|json|csv")}),
          .operands = live.operands("SPEC_OR_EVENT..."),
          .run = [flags] { return watch(*flags); }};
}

}  // namespace cli::ktrace
