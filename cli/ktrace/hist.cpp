#include "trace/summary/hist.h"

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/live_flags.h"
#include "cli/ktrace/options.h"

namespace cli::ktrace {
namespace {

struct HistFlags {
  LiveFlags live;
  trace::summary::HistOptions hist;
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
  hist.json = flags.live.wants_json();
  flags.live.stream.capture.sampling.stacks = std::ranges::any_of(hist.keys, [](const auto& key) {
    return key == trace::summary::Key::kStack || key == trace::summary::Key::kKernelStack;
  });
  flags.live.settle();
}

int hist(HistFlags& flags) {
  settle(flags);
  LiveFlags& live = flags.live;
  ReportingTargets targets(live.choice, false);
  live::Subjects subjects(targets);
  live.add_operands(subjects);
  live.install(subjects);
  trace::format::Output out;
  live::Stream stream(live.stream, [&](trace::model::Session& session, const auto&) {
    // With nothing to count by, several events are at least told apart.
    if (flags.hist.keys.empty() && session.types().size() > 2) flags.hist.keys = {"$event"};
    const trace::summary::Hist trial(session, flags.hist, out);
  });
  trace::summary::Hist table(stream.session(), flags.hist, out);
  trace::model::Selector selector(stream.selection(), stream.session(), table);
  return live.run(stream, selector, "counting", [&](const auto&) {
    std::ranges::for_each(table.warnings(), warn);
    return base::counted(table.events(), "event");
  });
}

}  // namespace

Command hist_command() {
  const auto flags = std::make_shared<HistFlags>();
  trace::summary::HistOptions& options = flags->hist;
  const std::vector<Option> own = {
      {"-b,--by", "KEYS", "A row for each value of these: fields, comm, pid, cpu, stack, kstack",
       &flags->keys},
      {"--sum", "FIELD", "Add this up in each row", &options.sum},
      {"--log2", "FIELD", "Draw its distribution, in ranges that double", &options.distribution},
      {"--linear", "FIELD", "Draw its distribution, in equal ranges", &flags->linear},
      {"--step", "N", "The width of those ranges (default: 1)",
       [&step = flags->step](const std::string& text) { step = parse_number("--step", text, 1); }},
      {"-i,--interval", "TIME", "Print and start afresh this often",
       [&](const std::string& text) { options.interval = parse_duration("--interval", text); }},
      {"--top", "N", "Print only the N largest rows",
       [&](const std::string& text) { options.top = parse_number("--top", text, 1); }},
      {"--max-rows", "N", "Keep at most N rows (default: 100000)",
       [&](const std::string& text) { options.max_rows = parse_number("--max-rows", text, 1); }},
      flags->live.where_option()};
  return {.name = "hist",
          .summary = "Count, sum and draw the distribution of events as they happen.",
          .examples =
              "  ktrace hist 'vfs_read count' --by comm --sum count -d 10s\n"
              "  ktrace hist 'vfs_read%return $retval' --log2 retval -- make\n"
              "  ktrace hist kmem:kmalloc --by kstack --sum bytes_alloc --top 5",
          .options = join_options({own, flags->live.options()}),
          .operands = flags->live.operands("SPEC_OR_EVENT..."),
          .run = [flags] { return hist(*flags); }};
}

}  // namespace cli::ktrace
