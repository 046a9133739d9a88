#include "cli/ktrace/aggregate.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/options.h"
#include "elf/notes.h"
#include "trace/model/feed.h"
#include "trace/profile/aggregate.h"
#include "trace/record/archive.h"

namespace cli::ktrace {

namespace {

/// So that the counts can be named after a rebuild or a reboot.
void keep_files(trace::profile::Aggregator& aggregator) {
  for (const trace::model::Image* image : aggregator.take_new_images()) {
    const bool is_kernel = image->kind == trace::model::Image::Kind::kernel;
    try {
      trace::record::fetch_into(elf::BuildIdCache(),
                                {is_kernel ? std::string(elf::BuildIdCache::kKernel) : image->path,
                                 elf::from_hex(image->build_id)});
    } catch (const base::Error& error) {
      warn(error.diagnostic());
    }
  }
}

}  // namespace

std::vector<Option> AggregateFlags::options() {
  return {{"--aggregate", "DIR", "Keep counts in this new folder, in place of events", &folder},
          {"--separate", "LIST", "Keep those counts apart by process, thread or cpu", &separate}};
}

int record_aggregate(const AggregateFlags& flags, trace::record::CaptureOptions options,
                     bool quiet) {
  using trace::record::Capture;
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{250};
  trace::profile::Separation separation;
  for (const std::string& word : split_list(flags.separate)) {
    const std::array targets{&separation.process, &separation.thread, &separation.cpu};
    *targets.at(choose("--separate", word, {"process", "thread", "cpu"})) = true;
  }
  options.sampling.identify_maps = true;  // A program may be rebuilt during a long run.
  Capture capture(options);
  return run_to_end(capture, [&] {
    trace::model::Session session(capture.metadata(),
                                  {.symbols = {.names_programs = options.sampling.user_stack > 0}});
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
      if (flags.keep_files) keep_files(aggregator);
      written = Clock::now();
    }
    const trace::record::Accounts accounts = capture.stop(sink);
    feed.finish(aggregator);
    if (flags.keep_files) keep_files(aggregator);
    std::ranges::for_each(accounts.warnings, warn);
    if (quiet && accounts.lost == 0) return;
    note(fmt::format("counted {} in {}, {}", base::counted(accounts.samples, "sample"),
                     *flags.folder, losses_text(accounts)));
  });
}

}  // namespace cli::ktrace
