#include <fmt/core.h>

#include <memory>

#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/profile_input.h"
#include "trace/model/feed.h"
#include "trace/profile/collector.h"
#include "trace/tui/browser.h"

namespace cli::ktrace {
namespace {

namespace profile = trace::profile;
using namespace std::chrono_literals;
using trace::record::Capture;

struct TopFlags {
  trace::record::CaptureOptions capture;
  InputFlags input;
  ViewFlags view;
  std::chrono::milliseconds interval = 2s;
  std::optional<std::uint64_t> entries;
  std::optional<std::uint64_t> iterations;
  std::string source_folder;
  bool no_children = false;
  bool stdio = false;
};

/// A new profile for each interval, so that memory stays bounded however long it runs.
class Intervals {
 public:
  Intervals(Capture& capture, const TopFlags& flags, std::vector<profile::SortKey> keys)
      : capture_(capture),
        session_(capture.metadata(), flags.input.session_options()),
        feed_(session_),
        keys_(std::move(keys)),
        interval_(flags.interval) {
    turn();
    capture_.describe(sink_);
    capture_.start();
  }

  [[nodiscard]] const profile::Profile& shown() const { return *shown_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] const trace::model::Session& session() const { return session_; }

  /// Takes in samples, waiting at most `timeout` for them. True if shown() is new.
  bool pump(std::chrono::milliseconds timeout) {
    has_ended_ = capture_.wait(timeout) == Capture::Wake::end;
    if (has_ended_) {
      (void)capture_.stop(sink_);
      feed_.finish(*collector_);
    } else {
      capture_.drain(sink_);
      feed_.end_round(*collector_);
      if (std::chrono::steady_clock::now() < turn_at_) return false;
    }
    turn();
    return true;
  }

 private:
  void turn() {
    const auto fresh = [&] { return std::make_unique<profile::Profile>(session_.machine()); };
    retired_ = std::exchange(shown_, filling_ ? std::move(filling_) : fresh());
    filling_ = fresh();
    session_.begin(collector_.emplace(session_, *filling_, keys_));
    turn_at_ = std::chrono::steady_clock::now() + interval_;
  }

  Capture& capture_;
  trace::model::Session session_;
  trace::model::Feed feed_;
  trace::record::Sink sink_ = [this](std::string_view records) { feed_.add(records); };
  std::vector<profile::SortKey> keys_;
  std::chrono::milliseconds interval_;
  std::chrono::steady_clock::time_point turn_at_;
  std::unique_ptr<profile::Profile> filling_, shown_, retired_;
  std::optional<profile::Collector> collector_;
  bool has_ended_ = false;
};

void show(Capture& capture, const TopFlags& flags, const profile::View& view) {
  std::ranges::for_each(capture.warnings(), warn);
  Intervals intervals(capture, flags, view.keys);
  profile::ReportOptions options = flags.view.report;
  if (!flags.stdio && !flags.iterations && is_interactive()) {
    options.max_rows = flags.entries.value_or(SIZE_MAX);
    trace::tui::browse(intervals.shown(),
                       {view, options, flags.source_folder, [&]() -> const profile::Profile* {
                          if (!intervals.has_ended()) intervals.pump(0ms);
                          return intervals.has_ended() ? nullptr : &intervals.shown();
                        }});
  } else {
    options.max_rows = flags.entries.value_or(20);
    trace::format::Output out;
    for (std::uint64_t count = 0;
         count < flags.iterations.value_or(UINT64_MAX) && !intervals.has_ended();) {
      if (!intervals.pump(100ms)) continue;
      profile::print_report(intervals.shown(), view, options, out);
      ++count;
    }
  }
  std::ranges::for_each(intervals.session().warnings(), warn);
}

int run(TopFlags& flags) {
  flags.view.children = !flags.no_children;
  const profile::View view = flags.view.view(flags.input, {"dso", "symbol"});
  if (flags.capture.events.empty()) flags.capture.events.push_back({.list = "cycles"});
  flags.capture.sampling.identify_maps = true;
  Capture capture(flags.capture);
  return run_to_end(capture, [&] { show(capture, flags, view); });
}

}  // namespace

Command top_command() {
  const auto flags = std::make_shared<TopFlags>();
  TopFlags& own = *flags;
  return {
      .name = "top",
      .summary = "Show a live profile.",
      .examples =
          "  ktrace top -g\n"
          "  ktrace top -e kmem:kmalloc --sort comm,call_site --stdio",
      .options = join_options(
          {event_options(own.capture),
           target_options(own.capture.target),
           {{"-g", "", "Take call stacks", &own.capture.sampling.stacks},
            {"--no-children", "", "Count only a function's own samples", &own.no_children},
            {"-d,--delay", "TIME", "How long each profile covers (default: 2s)",
             [&own](const std::string& text) { own.interval = parse_duration("--delay", text); }},
            {"--stdio", "", "Print each profile as text", &own.stdio},
            {"-E,--entries", "N", "Show this many rows (default for text: 20)", &own.entries},
            {"--iterations", "N", "Print this many profiles, and end", &own.iterations},
            {"-s,--sort", "KEYS", "As for report (default: dso,symbol)", &own.view.sort},
            {"--comms", "LIST", "Only these commands", &own.input.comms},
            {"--dsos", "LIST", "Only these programs, libraries or modules", &own.input.dsos},
            {"--source", "DIR", "Where the browser finds source files", &own.source_folder},
            {"-k,--vmlinux", "FILE", "The kernel's image", &own.input.symbols.vmlinux},
            ring_option("-m,--mmap-pages", own.capture.buffering)},
           own.view.column_options()}),
      .operands = {"[-- COMMAND...]", &own.capture.target.command, false, true},
      .run = [flags] { return run(*flags); }};
}

}  // namespace cli::ktrace
