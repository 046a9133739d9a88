#include <fmt/core.h>

#include <memory>

#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/profile_input.h"
#include "live/rolling_profile.h"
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

void browse_intervals(live::RollingProfile& profiles, const TopFlags& flags,
                      const profile::View& view) {
  profile::ReportOptions options = flags.view.report;
  options.max_rows = flags.entries.value_or(SIZE_MAX);
  const auto refresh = [&]() -> const profile::Profile* {
    if (!profiles.has_ended()) profiles.pump(0ms);
    return profiles.has_ended() ? nullptr : &profiles.latest();
  };
  trace::tui::browse(profiles.latest(), {view, options, flags.source_folder, refresh});
}

void print_intervals(live::RollingProfile& profiles, const TopFlags& flags,
                     const profile::View& view) {
  constexpr std::uint64_t kDefaultRows = 20;
  profile::ReportOptions options = flags.view.report;
  options.max_rows = flags.entries.value_or(kDefaultRows);
  trace::format::Output out;
  std::uint64_t left = flags.iterations.value_or(UINT64_MAX);
  while (left > 0 && !profiles.has_ended()) {
    if (!profiles.pump(100ms)) continue;
    profile::print_report(profiles.latest(), view, options, out);
    --left;
  }
}

void show(Capture& capture, const TopFlags& flags, const profile::View& view) {
  tell_start(capture, false);
  live::RollingProfile profiles(capture, flags.input.session_options(), view.keys, flags.interval);
  if (!flags.stdio && !flags.iterations && is_interactive()) {
    browse_intervals(profiles, flags, view);
  } else {
    print_intervals(profiles, flags, view);
  }
  tell_end(profiles.end(), false);
  std::ranges::for_each(profiles.session().warnings(), warn);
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
