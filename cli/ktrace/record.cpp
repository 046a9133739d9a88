#include "cli/ktrace/record.h"

#include <fmt/format.h>

#include <ctime>
#include <map>
#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/aggregate.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "trace/record/recorder.h"

namespace cli::ktrace {
namespace {

using trace::record::CaptureOptions;
using trace::record::Recorder;

struct RecordFlags {
  trace::record::RecorderOptions options;
  AggregateFlags aggregate;
  std::optional<std::uint64_t> max_files;
  bool no_inherit = false;
  bool no_build_ids = false;
  bool no_cache = false;
  bool compress = false;
  bool timestamps = false;  // Samples have them in any case.
  bool quiet = false;
  bool verbose = false;
};

clockid_t parse_clock(std::string text) {
  const std::map<std::string_view, clockid_t> clocks = {{"monotonic", CLOCK_MONOTONIC},
                                                        {"mono", CLOCK_MONOTONIC},
                                                        {"monotonic_raw", CLOCK_MONOTONIC_RAW},
                                                        {"raw", CLOCK_MONOTONIC_RAW},
                                                        {"realtime", CLOCK_REALTIME},
                                                        {"real", CLOCK_REALTIME},
                                                        {"boottime", CLOCK_BOOTTIME},
                                                        {"boot", CLOCK_BOOTTIME},
                                                        {"tai", CLOCK_TAI}};
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter & 0xff));
  for (const auto& [name, clock] : clocks) {
    if (text == name || text == fmt::format("clock_{}", name) || text == std::to_string(clock)) {
      return clock;
    }
  }
  throw UsageError({.message = fmt::format("unknown clock '{}'", text),
                    .hint = "there are monotonic, monotonic_raw, realtime, boottime and tai"});
}

trace::record::Switching parse_switching(const std::string& text) {
  constexpr std::string_view kFlag = "--switch-output";
  if (text == "true" || text == "signal" || text.empty()) return {};
  if (std::string_view("smhd").find(text.back()) != std::string_view::npos) {
    return {.interval = parse_duration(kFlag, text)};
  }
  if (base::parse_integer<std::uint64_t>(text)) {
    throw UsageError({.message = fmt::format("{}={} needs a unit", kFlag, text),
                      .hint = "B, K, M or G make it a size, and s, m, h or d a time"});
  }
  return {.size = parse_size(kFlag, text)};
}

std::vector<Option> sample_options(RecordFlags& flags) {
  CaptureOptions& capture = flags.options.capture;
  trace::record::Sampling& sampling = capture.sampling;
  const auto take_call_graph = [&](const std::string& text) {
    const std::string how = text.substr(0, text.find(','));
    if (text != "fp" && how != "dwarf") {
      throw UsageError({.message = fmt::format("--call-graph cannot be '{}'", text),
                        .hint = "it takes fp, dwarf or dwarf,BYTES"});
    }
    if (how == "dwarf") {
      const std::string size = text == how ? "8192" : text.substr(how.size() + 1);
      sampling.user_stack = parse_number("--call-graph dwarf", size, 8, 65528) / 8 * 8;
    }
    sampling.stacks = true;
  };
  return {
      {"--group", "", "Make one group of all the events", &capture.group},
      {"-g", "", "Record call stacks", &sampling.stacks},
      {"--call-graph", "fp|dwarf[,BYTES]",
       "Record call stacks; dwarf copies user stacks, to unwind them later", take_call_graph},
      {"-d,--data", "", "Record data addresses", &sampling.addresses},
      {"-R,--raw-samples", "", "Record the raw data of counters too", &sampling.raw},
      {"-T,--timestamp", "", "Record times (always on)", &flags.timestamps},
      {"-s,--stat", "", "Record each thread's counts as it exits", &sampling.thread_counts},
      {"-n,--no-samples", "", "Only count", &sampling.count_only},
      {"--switch-events", "", "Record context switches", &sampling.switches},
      {"-k,--clockid", "CLOCK", "Take times from this clock, such as monotonic",
       [&](const std::string& text) { sampling.clock = parse_clock(text); }},
      {"-i,--no-inherit", "", "Do not follow new threads and children", &flags.no_inherit},
      {"-D,--delay", "MS", "Start sampling after this many milliseconds",
       [&](const std::string& text) {
         capture.delay = std::chrono::milliseconds(parse_number("--delay", text, 0, INT32_MAX));
       }},
      ring_option("-m,--mmap-pages", capture.buffering),
      {"--no-buffering,--no-delay", "", "Write each sample at once", &capture.buffering.immediate},
      {"-r,--realtime", "PRIORITY", "Run the recorder under SCHED_FIFO",
       [&](const std::string& text) {
         capture.realtime_priority = parse_number("--realtime", text, 1, 99);
       }},
  };
}

std::vector<Option> output_options(RecordFlags& flags) {
  trace::record::RecordingOptions& file = flags.options.file;
  return {
      {"-o,--output", "FILE", "Where to write (default: perf.data); '-' streams", &file.path},
      {"-A,--append", "", "Add to a recording of the same events", &file.append},
      {"-z", "", "Compress with zstd", &flags.compress},
      {"--compression-level", "N", "Compress with zstd at this level, from 1 to 22",
       [&](const std::string& text) {
         file.compression = static_cast<int>(parse_number("--compression-level", text, 1, 22));
       }},
      {"--overwrite", "", "Keep only the last events; write them on SIGUSR2 and at the end",
       &flags.options.capture.buffering.overwrite},
      {"--switch-output", "[=SIZE|TIME]", "Begin a new file on SIGUSR2, or also at 100M or 30s",
       [&](const std::string& text) { flags.options.switching = parse_switching(text); }},
      {"--switch-max-files", "N", "Keep only the last N of those files",
       [&](const std::string& text) {
         flags.max_files = parse_number("--switch-max-files", text, 1);
       }},
      {"--max-size", "SIZE", "Stop when this much has been written",
       [&](const std::string& text) { file.max_size = parse_size("--max-size", text); }},
      {"-B,--no-buildid", "", "Record no build-ids", &flags.no_build_ids},
      {"-N,--no-buildid-cache", "", "Copy no files into ~/.debug", &flags.no_cache},
      {"-q,--quiet", "", "Report only errors and losses", &flags.quiet},
      {"-v,--verbose", "", "Show the events as opened, and their counts", &flags.verbose},
  };
}

void settle(RecordFlags& flags) {
  trace::record::RecorderOptions& options = flags.options;
  CaptureOptions& capture = options.capture;
  const auto forbid = [](bool wrong, const char* message) {
    if (wrong) throw UsageError({.message = message});
  };
  forbid(capture.sampling.period && capture.sampling.frequency, "-c and -F exclude each other");
  forbid(flags.max_files && !options.switching, "--switch-max-files needs --switch-output");
  forbid(options.file.append && options.switching, "-A and --switch-output exclude each other");
  forbid(capture.buffering.overwrite && options.switching && options.switching->size,
         "--switch-output takes no size with --overwrite, which writes nothing between dumps");
  forbid(!flags.aggregate.folder && !flags.aggregate.separate.empty(),
         "--separate needs --aggregate");
  forbid(flags.aggregate.folder && (options.file.path != "perf.data" || options.file.append ||
                                    options.switching || options.file.max_size || flags.compress ||
                                    options.file.compression != 0 || capture.buffering.overwrite),
         "--aggregate writes no perf.data, so it takes none of the flags for that file");
  if (capture.events.empty()) capture.events.push_back({.list = "cycles"});
  capture.target.inherit = !flags.no_inherit;
  capture.command_output_to_stderr = options.file.path == "-";
  options.file.build_ids = !flags.no_build_ids;
  options.file.keep_files = !flags.no_cache;
  flags.aggregate.keep_files = !flags.no_cache && !flags.no_build_ids;
  if (flags.compress && options.file.compression == 0) options.file.compression = 1;
  if (options.switching) options.switching->max_files = flags.max_files;
}

void show_events(const trace::data::Metadata& metadata) {
  for (const trace::data::EventAttr& event : metadata.events()) {
    const perf_event_attr& attr = event.attr;
    note(fmt::format("{}: type {}, config {:#x}, {} {}, sample type {:#x}, {}", event.name,
                     attr.type, attr.config, attr.freq != 0 ? "frequency" : "period",
                     attr.sample_period, attr.sample_type,
                     base::counted(event.ids.size(), "descriptor")));
  }
}

void show_summary(const Recorder::Summary& summary, const trace::record::Plan& plan,
                  const RecordFlags& flags) {
  const trace::record::Accounts& accounts = summary.accounts;
  tell_end(accounts, flags.quiet);
  if (flags.quiet && accounts.lost == 0 && !summary.reached_max_size) return;
  const trace::record::Sampling& sampling = flags.options.capture.sampling;
  if (flags.verbose || sampling.count_only || sampling.thread_counts) {
    for (std::size_t index = 0; index < plan.events.size(); ++index) {
      if (plan.events[index].is_tracker) continue;
      note(fmt::format("{} counted {}", plan.events[index].name, accounts.by_event[index].count));
    }
  }
  if (summary.reached_max_size) {
    note(fmt::format("stopped at --max-size; {} did not fit",
                     base::counted(summary.dropped, "more sample")));
  }
  if (accounts.overwritten) note("older samples were overwritten; a larger -m keeps more");
  note(fmt::format("recorded {} in {}{} ({:.3f} MB), {}",
                   base::counted(accounts.samples - summary.dropped, "sample"),
                   flags.options.switching ? "files up to " : "", summary.name,
                   static_cast<double>(summary.bytes) / (1 << 20), losses_text(accounts)));
}

void record(Recorder& recorder, const RecordFlags& flags) {
  trace::record::Capture& capture = recorder.capture();
  tell_start(capture, flags.quiet);
  if (flags.verbose) show_events(capture.metadata());
  const trace::record::Target& target = flags.options.capture.target;
  const auto armed = [&] {
    if (flags.quiet || !target.command.empty()) return;
    note(target.is_system_wide() ? "recording until Ctrl-C"
                                 : "recording until Ctrl-C or the tasks' end");
  };
  const auto announce = [&](const std::string& name) {
    if (!flags.quiet) note("dumped to " + name);
  };
  show_summary(recorder.run(armed, announce), capture.plan(), flags);
}

}  // namespace

Command record_command_with(std::string summary, std::function<void(CaptureOptions&)> prepare) {
  const auto flags = std::make_shared<RecordFlags>();
  CaptureOptions& capture = flags->options.capture;
  Command command{.name = "record",
                  .summary = std::move(summary),
                  .operands = {"[-- COMMAND...]", &capture.target.command, false, true},
                  .run = [flags, prepare = std::move(prepare)] {
                    if (prepare) prepare(flags->options.capture);
                    settle(*flags);
                    if (flags->aggregate.folder)
                      return record_aggregate(flags->aggregate, flags->options.capture,
                                              flags->quiet);
                    Recorder recorder(flags->options);
                    return run_to_end(
                        recorder.capture(), [&] { record(recorder, *flags); }, ClosedPipe::fails);
                  }};
  for (const std::vector<Option>& options :
       {event_options(capture), target_options(capture.target), sample_options(*flags),
        output_options(*flags), flags->aggregate.options()}) {
    command.options.insert(command.options.end(), options.begin(), options.end());
  }
  return command;
}

Command record_command() {
  Command command = record_command_with("Record events into a perf.data file.", {});
  command.examples =
      "  ktrace record -e probe:vfs_read -- cat /etc/passwd\n"
      "  ktrace record -e 'sched:*' -a -- sleep 1\n"
      "  ktrace record -e syscalls:sys_enter_write --filter 'fd == 2' -g -p 1234\n"
      "  ktrace record -e 'block:*' --overwrite -m 16M";
  return command;
}

}  // namespace cli::ktrace
