#include "cli/ktrace/aggregate.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/input.h"
#include "trace/model/feed.h"
#include "trace/profile/aggregate.h"

namespace cli::ktrace {

std::vector<Option> AggregateFlags::options() {
  return {{"--aggregate", "DIR", "Keep counts in this new folder, in place of events", &folder},
          {"--separate", "LIST", "Keep those counts apart by process, thread or cpu", &separate}};
}

int record_aggregate(const AggregateFlags& flags, const trace::record::CaptureOptions& options,
                     bool quiet) {
  using trace::record::Capture;
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{250};
  trace::profile::Separation separation;
  for (const std::string& word : split_list(flags.separate)) {
    const std::array targets{&separation.process, &separation.thread, &separation.cpu};
    *targets.at(choose("--separate", word, {"process", "thread", "cpu"})) = true;
  }
  Capture capture(options);
  return run_to_end(capture, [&] {
    trace::model::Session session(capture.metadata(), {});
    trace::profile::Aggregator aggregator(session, *flags.folder, separation);
    trace::model::Feed feed(session);
    const trace::record::Sink sink = [&](std::string_view records) { feed.add(records); };
    if (!quiet) std::ranges::for_each(capture.warnings(), warn);
    session.begin(aggregator);
    capture.describe(sink);
    capture.start();
    if (!quiet && options.target.command.empty()) note("counting until Ctrl-C");
    for (Clock::time_point written = Clock::now(); capture.wait(kInterval) != Capture::Wake::end;) {
      capture.drain(sink);
      feed.end_round(aggregator);
      if (Clock::now() - written < 2 * kInterval) continue;
      aggregator.pause();
      written = Clock::now();
    }
    const trace::record::Accounts accounts = capture.stop(sink);
    feed.finish(aggregator);
    std::ranges::for_each(accounts.warnings, warn);
    if (quiet && accounts.lost == 0) return;
    note(fmt::format("counted {} in {}, {}", base::counted(accounts.samples, "sample"),
                     *flags.folder, losses_text(accounts)));
  });
}

}  // namespace cli::ktrace
