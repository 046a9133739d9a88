#include <fmt/core.h>

#include <memory>

#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/profile_input.h"
#include "cli/ktrace/record.h"
#include "trace/analysis/kmem.h"
#include "trace/analysis/locks.h"
#include "trace/analysis/needs.h"
#include "trace/analysis/sched_views.h"
#include "trace/analysis/timechart.h"
#include "tracefs/tracefs.h"

namespace cli::ktrace {
namespace {

namespace analysis = trace::analysis;

struct AnalysisFlags {
  InputFlags input;
  bool json = false;
  std::string order;
  bool by_thread = false;
  bool by_address = false;
  bool by_caller = false;
  bool live = false;
  std::optional<std::uint64_t> count;
  std::uint64_t width = 1400;
  std::optional<std::string> output;
};

Command recorder(const analysis::Needs& needs) {
  return record_command_with(
      "Record the events for this analysis, on all CPUs.",
      [needs](trace::record::CaptureOptions& capture) {
        for (const tracefs::EventName& event : needs.events_in(tracefs::Tracefs::find())) {
          capture.events.push_back({.list = event.text()});
        }
        capture.sampling.stacks = capture.sampling.stacks || needs.stacks;
        // A task is woken, and its memory freed, by others.
        capture.target.all_cpus = !capture.target.names_tasks() && capture.target.cpus.empty();
      });
}

/// A subcommand that reads a recording. `more` gives its own options.
Command reader(std::string name, std::string summary,
               const std::function<std::vector<Option>(AnalysisFlags&)>& more,
               std::function<void(const AnalysisFlags&, Input&)> analyse) {
  const auto flags = std::make_shared<AnalysisFlags>();
  InputFlags& input = flags->input;
  return {.name = std::move(name),
          .summary = std::move(summary),
          .options = join_options(
              {{input.path_option(),
                format_option(flags->json),
                {"--time", "START,STOP", "Only between these times, in seconds", &input.times}},
               more ? more(*flags) : std::vector<Option>(),
               {{"--vmlinux", "FILE", "The recorded kernel's image", &input.symbols.vmlinux},
                {"--kallsyms", "FILE", "A copy of the recorded kernel's /proc/kallsyms",
                 &input.symbols.kallsyms}}}),
          .run = [flags, analyse = std::move(analyse)] {
            Input recording(flags->input);
            analyse(*flags, recording);
            recording.finish();
            return 0;
          }};
}

void print(const AnalysisFlags& flags, const analysis::Findings& findings) {
  fmt::print("{}", flags.json ? findings.json() : findings.text());
}

/// The first of `keys` is the default.
template <typename Order>
Order order_of(const AnalysisFlags& flags, const std::vector<std::string_view>& keys) {
  return static_cast<Order>(flags.order.empty() ? 0 : choose("the order", flags.order, keys));
}

analysis::LockOrder lock_order(const AnalysisFlags& flags) {
  return order_of<analysis::LockOrder>(flags, {"wait_total", "wait_max", "avg_wait", "contended"});
}

Option lock_order_option(AnalysisFlags& flags) {
  return {"-k,--key", "KEY", "Order by wait_total, wait_max, avg_wait or contended", &flags.order};
}

template <typename Printer>
void print_switches(const AnalysisFlags& flags, Input& input) {
  trace::format::Output out;
  Printer printer(input.session(), out, flags.json);
  input.read(printer);
}

void sched_latency(const AnalysisFlags& flags, Input& input) {
  const auto order =
      order_of<analysis::SchedLatency::Order>(flags, {"max", "avg", "runtime", "switch"});
  analysis::SchedLatency latency(input.session());
  input.load(latency);
  print(flags, latency.findings(order));
}

void lock_contention(const AnalysisFlags& flags, Input& input) {
  using By = analysis::LockContention::By;
  if (flags.by_thread && flags.by_address)
    throw UsageError({.message = "--threads and --lock-addr exclude each other"});
  const analysis::LockOrder order = lock_order(flags);
  By by = By::caller;
  if (flags.by_thread) by = By::thread;
  if (flags.by_address) by = By::address;
  analysis::LockContention contention(input.session(), by);
  input.load(contention);
  print(flags, contention.findings(order));
}

void lock_report(const AnalysisFlags& flags, Input& input) {
  const analysis::LockOrder order = lock_order(flags);
  analysis::LockUse use(input.session());
  input.load(use);
  print(flags, use.findings(order));
}

void lock_info(const AnalysisFlags& flags, Input& input) {
  analysis::LockUse use(input.session());
  input.load(use);
  analysis::Findings findings = flags.by_thread || !flags.by_address ? use.threads() : use.locks();
  if (flags.by_thread == flags.by_address) findings.more.emplace_back("locks", use.locks().rows);
  print(flags, findings);
}

void kmem_stat(const AnalysisFlags& flags, Input& input) {
  const auto order =
      order_of<analysis::SlabUse::Options::Order>(flags, {"bytes", "hit", "frag", "pingpong"});
  analysis::SlabUse use(input.session(), {flags.by_caller || !flags.by_address, flags.by_address,
                                          flags.live, order, flags.count.value_or(SIZE_MAX)});
  input.load(use);
  print(flags, use.findings());
}

void timechart(const AnalysisFlags& flags, Input& input) {
  analysis::Timeline timeline(input.session());
  input.load(timeline);
  const std::string text =
      flags.json ? timeline.json() : timeline.svg(flags.width, flags.count.value_or(40));
  const std::string path = flags.output.value_or(flags.json ? "-" : "output.svg");
  write_output(path, [&](trace::format::Output& out) { out.add(text); });
  if (path != "-") note("wrote " + path);
}

}  // namespace

Command sched_command() {
  const auto latency_options = [](AnalysisFlags& flags) {
    return std::vector<Option>{
        {"-s,--sort", "KEY", "Order by max, avg, runtime or switch", &flags.order}};
  };
  return {.name = "sched",
          .summary = "Show how long tasks ran, and how long they waited for a CPU.",
          .examples = "  ktrace sched record -- make\n  ktrace sched latency",
          .subcommands = {recorder(analysis::sched_needs()),
                          reader("latency", "Each task's running time and delays, and its worst.",
                                 latency_options, sched_latency),
                          reader("timehist", "Each run, with the wait and the delay before it.", {},
                                 print_switches<analysis::SchedHistory>),
                          reader("map", "What all CPUs run after each switch.", {},
                                 print_switches<analysis::SchedMap>)}};
}

Command lock_command() {
  const auto contention_options = [](AnalysisFlags& flags) {
    return std::vector<Option>{lock_order_option(flags),
                               {"-t,--threads", "", "By thread, not by caller", &flags.by_thread},
                               {"-l,--lock-addr", "", "By lock, not by caller", &flags.by_address}};
  };
  const auto report_options = [](AnalysisFlags& flags) {
    return std::vector<Option>{lock_order_option(flags)};
  };
  const auto info_options = [](AnalysisFlags& flags) {
    return std::vector<Option>{{"-t,--threads", "", "Only the threads", &flags.by_thread},
                               {"-m,--map", "", "Only the locks", &flags.by_address}};
  };
  return {.name = "lock",
          .summary = "Show who waited for the kernel's locks.",
          .examples = "  ktrace lock record -- make\n  ktrace lock contention",
          .subcommands = {
              recorder(analysis::lock_needs()),
              reader("contention", "The waits, by caller.", contention_options, lock_contention),
              reader("report", "Lockdep's acquisitions and waits, by lock.", report_options,
                     lock_report),
              reader("info", "The threads and the locks in lockdep's events.", info_options,
                     lock_info)}};
}

Command kmem_command() {
  const auto options = [](AnalysisFlags& flags) {
    return std::vector<Option>{
        {"--caller", "", "By caller (the default)", &flags.by_caller},
        {"--alloc", "", "By address", &flags.by_address},
        {"--live", "", "Only what was never freed", &flags.live},
        {"-s,--sort", "KEY", "Order by bytes, hit, frag or pingpong", &flags.order},
        {"-l,--line", "N", "Only the first N rows", &flags.count}};
  };
  return {.name = "kmem",
          .summary = "Show what the kernel allocated from its slabs, and what it never freed.",
          .examples = "  ktrace kmem record -- make\n  ktrace kmem stat --caller --live",
          .subcommands = {
              recorder(analysis::kmem_needs()),
              reader("stat", "The bytes that were requested, and those that were allocated.",
                     options, kmem_stat)}};
}

Command timechart_command() {
  const auto options = [](AnalysisFlags& flags) {
    return std::vector<Option>{
        {"-o,--output", "FILE", "Where to write (default: output.svg)", &flags.output},
        {"-w,--width", "PIXELS", "The picture's width (default: 1400)",
         [&flags](const std::string& text) {
           flags.width = parse_number("--width", text, 400, 100'000);
         }},
        {"-n,--proc-num", "N", "How many of the busiest tasks to show (default: 40)",
         &flags.count}};
  };
  Command command = reader("timechart", "Draw CPUs and tasks over time.", options, timechart);
  command.examples = "  ktrace timechart record -- make\n  ktrace timechart -o chart.svg";
  command.subcommands = {recorder(analysis::timechart_needs())};
  return command;
}

}  // namespace cli::ktrace
