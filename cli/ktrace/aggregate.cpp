#include "cli/ktrace/aggregate.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/options.h"
#include "live/aggregation.h"

namespace cli::ktrace {

std::vector<Option> AggregateFlags::options() {
  return {{"--aggregate", "DIR", "Keep counts in this new folder, in place of events", &folder},
          {"--separate", "LIST", "Keep those counts apart by process, thread or cpu", &separate}};
}

int record_aggregate(const AggregateFlags& flags, trace::record::CaptureOptions options,
                     bool quiet) {
  trace::profile::Separation separation;
  for (const std::string& word : split_list(flags.separate)) {
    const std::array targets{&separation.process, &separation.thread, &separation.cpu};
    *targets.at(choose("--separate", word, {"process", "thread", "cpu"})) = true;
  }
  options.sampling.identify_maps = true;  // A program may be rebuilt during a long run.
  trace::record::Capture capture(options);
  return run_to_end(capture, [&] {
    live::Aggregation aggregation(capture, {*flags.folder, separation, flags.keep_files});
    tell_start(capture, quiet);
    const trace::record::Accounts accounts = aggregation.run([&] {
      if (!quiet && options.target.command.empty()) note("counting until Ctrl-C");
    });
    tell_end(accounts, quiet);
    if (quiet && accounts.lost == 0) return;
    note(fmt::format("counted {} in {}, {}", base::counted(accounts.samples, "sample"),
                     *flags.folder, losses_text(accounts)));
  });
}

}  // namespace cli::ktrace
