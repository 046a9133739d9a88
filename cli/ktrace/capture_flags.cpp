#include "cli/ktrace/capture_flags.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <bit>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/options.h"
#include "trace/record/perf_event.h"
#include "trace/record/system.h"

namespace cli::ktrace {
namespace {

using trace::record::CaptureOptions;

std::function<void(const std::string&)> id_list(std::string_view flag, std::vector<pid_t>& ids) {
  return [flag, &ids](const std::string& text) {
    std::string spaced = text;  // pidof and pgrep divide their ids with white space.
    std::ranges::replace(spaced, ',', ' ');
    if (base::words(spaced).empty()) refuse_value(flag, "a list of ids", text);
    for (const std::string_view id : base::words(spaced)) {
      ids.push_back(static_cast<pid_t>(parse_number(flag, id, 1, INT32_MAX)));
    }
  };
}

/// Standard error may be the same stuck pipe as the output, and the message that says so must not
/// hold up the end.
void drop_messages_if_stuck() {
  constexpr int kPatienceMs = 100;
  pollfd messages{.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&messages, 1, kPatienceMs) > 0) return;
  ::dup2(base::open_file("/dev/null", O_WRONLY).get(), STDERR_FILENO);
}

}  // namespace

std::vector<Option> target_options(trace::record::Target& target) {
  const auto take_cpus = [&target](const std::string& text) {
    const auto cpus = trace::record::parse_cpu_list(text);
    if (!cpus) refuse_value("--cpu", "a list such as 0,2-3", text);
    target.cpus = *cpus;
  };
  const auto take_cgroups = [&target](const std::string& text) {
    for (const std::string_view name : base::split(text, ',')) target.cgroups.emplace_back(name);
  };
  return {
      {"-p,--pid", "PIDS", "These processes, and what they start",
       id_list("--pid", target.processes)},
      {"-t,--tid", "TIDS", "These threads, and what they start", id_list("--tid", target.threads)},
      {"-a,--all-cpus", "", "The whole system, even with a command", &target.all_cpus},
      {"-C,--cpu", "CPUS", "All that runs on these CPUs, such as 0,2-3", take_cpus},
      {"-G,--cgroup", "NAMES", "All that runs in this cgroup; or one for each event", take_cgroups},
  };
}

std::vector<Option> event_options(CaptureOptions& options) {
  const auto take_filter = [&options](const std::string& text) {
    if (options.events.empty()) throw UsageError({.message = "--filter must follow an -e"});
    std::string& filter = options.events.back().filter;
    filter = filter.empty() ? text : fmt::format("({}) && ({})", filter, text);
  };
  const auto take_frequency = [&options](const std::string& text) {
    options.sampling.frequency =
        text == "max" ? trace::record::kernel_setting("perf_event_max_sample_rate", 1)
                      : parse_number("--freq", text, 1);
  };
  return {
      {"-e,--event", "EVENTS", "Tracepoints, probes or counters; see 'ktrace list'",
       [&options](const std::string& text) { options.events.push_back({.list = text}); }},
      {"--filter", "EXPR", "The kernel's filter for the -e before it", take_filter},
      {"-c,--count", "N", "Sample every Nth event",
       [&options](const std::string& text) {
         options.sampling.period = parse_number("--count", text, 1);
       }},
      {"-F,--freq", "HZ", "Sample this often each second, or 'max'", take_frequency},
  };
}

Option ring_option(std::string names, trace::record::Buffering& buffering) {
  return {std::move(names), "SIZE", "Each CPU's ring, in pages or as a size such as 64M",
          [&buffering](const std::string& text) {
            const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
            const std::uint64_t unit = base::parse_integer<std::uint64_t>(text) ? 1 : page;
            const std::uint64_t pages = (parse_size("--mmap-pages", text) + unit - 1) / unit;
            if (pages > (std::uint64_t{2} << 30) / page)
              refuse_value("--mmap-pages", "at most 2G", text);
            buffering.pages = std::bit_ceil(pages);
          }};
}

void tell_start(const trace::record::Capture& capture, bool quiet) {
  if (!quiet) std::ranges::for_each(capture.warnings(), warn);
  std::ranges::for_each(capture.blind_spots(), warn);
}

void tell_end(const trace::record::Accounts& accounts, bool quiet) {
  std::ranges::for_each(accounts.warnings, warn);
  if (quiet || !accounts.saw_nothing() || accounts.checked.empty()) return;
  note("nothing was hit; " + accounts.checked);
}

int run_to_end(trace::record::Capture& capture, const std::function<void()>& work,
               ClosedPipe closed_pipe) {
  using trace::record::Signals;
  try {
    work();
  } catch (const base::Error&) {
    Signals::stop_interrupting();
    if (Signals::end_is_pending()) drop_messages_if_stuck();
    if (closed_pipe == ClosedPipe::fails || !Signals::pipe_was_closed()) throw;
  }
  return capture.finish_command();
}

std::string losses_text(const trace::record::Accounts& accounts, std::string_view ring_flag) {
  std::string text = fmt::format("lost {}", accounts.lost);
  if (accounts.missed > 0) text += fmt::format(", missed {}", accounts.missed);
  if (!accounts.misses_are_known)
    text +=
        "; this kernel does not count hits that it skips during another (--engine perf sees them)";
  if (accounts.better_pages == 0) return text;
  return fmt::format("{}; use larger rings ({} {}) or a filter", text, ring_flag,
                     accounts.better_pages);
}

}  // namespace cli::ktrace
