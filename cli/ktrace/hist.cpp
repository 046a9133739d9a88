#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/live_flags.h"
#include "cli/ktrace/options.h"
#include "live/counting.h"
#include "trace/summary/hist_printer.h"

namespace cli::ktrace {
namespace {

struct HistFlags {
  LiveFlags live;
  trace::summary::HistOptions hist;
  trace::summary::HistLayout layout;
  std::optional<std::chrono::milliseconds> interval;
  std::vector<std::string> keys;
  std::optional<std::string> linear;
  std::optional<std::uint64_t> step;
};

void settle(HistFlags& flags) {
  trace::summary::HistOptions& hist = flags.hist;
  if (flags.linear && hist.distribution)
    throw UsageError({.message = "--log2 and --linear exclude each other"});
  if (flags.step && !flags.linear) throw UsageError({.message = "--step needs --linear"});
  if (flags.linear) {
    hist.distribution = flags.linear;
    hist.step = flags.step.value_or(1);
  }
  hist.keys = split_list(flags.keys);
  flags.layout.is_json = flags.live.wants_json();
  flags.layout.has_intervals = flags.interval.has_value();
  flags.live.settle();
}

int hist(HistFlags& flags) {
  settle(flags);
  LiveFlags& live = flags.live;
  ReportingTargets targets(live.choice, false);
  live::Counting counting(live.stream, targets, live.subjects, flags.hist);
  trace::format::Output out;
  trace::summary::HistPrinter printer(counting.hist(), flags.layout, out);
  trace::model::Consumer& consumer =
      counting.consumer(flags.interval, [&](const auto& table) { printer.print(table); });
  return live.run(counting.stream(), consumer, "counting", [&] {
    std::ranges::for_each(counting.hist().warnings(), warn);
    return base::counted(counting.hist().events(), "event");
  });
}

}  // namespace

Command hist_command() {
  const auto flags = std::make_shared<HistFlags>();
  trace::summary::HistOptions& options = flags->hist;
  const std::vector<Option> own = {
      {"-b,--by", "KEYS", "A row for each value of these: fields, comm, pid, cpu, stack, kstack",
       &flags->keys},
      {"--sum", "FIELD", "Sum this field in each row", &options.sum},
      {"--log2", "FIELD", "Draw this field's distribution, in powers of two",
       &options.distribution},
      {"--linear", "FIELD", "Draw this field's distribution, in equal ranges", &flags->linear},
      {"--step", "N", "The width of those ranges (default: 1)",
       [&step = flags->step](const std::string& text) { step = parse_number("--step", text, 1); }},
      {"-i,--interval", "TIME", "Print the table and reset it at this interval",
       [&interval = flags->interval](const std::string& text) {
         interval = parse_duration("--interval", text);
       }},
      {"--top", "N", "Print only the N largest rows",
       [&top = flags->layout.top](const std::string& text) {
         top = parse_number("--top", text, 1);
       }},
      {"--max-rows", "N", "Keep at most N rows (default: 100000)",
       [&](const std::string& text) { options.max_rows = parse_number("--max-rows", text, 1); }}};
  return {.name = "hist",
          .summary = "Count, sum and draw the distribution of events as they happen.",
          .examples =
              "  ktrace hist 'vfs_read count' --by comm --sum count -d 10s\n"
              "  ktrace hist 'vfs_read%return $retval' --log2 retval -- make\n"
              "  ktrace hist kmem:kmalloc --by kstack --sum bytes_alloc --top 5",
          .options = join_options({own, flags->live.subject_options(), flags->live.options()}),
          .operands = flags->live.operands("SPEC_OR_EVENT..."),
          .run = [flags] { return hist(*flags); }};
}

}  // namespace cli::ktrace
