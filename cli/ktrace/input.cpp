#include "cli/ktrace/input.h"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/output_file.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/heap.h"
#include "cli/ktrace/options.h"

namespace cli::ktrace {
namespace {

using trace::model::Range;

/// "0,2-5"
std::vector<Range> read_ids(std::string_view flag, const std::vector<std::string>& flags) {
  std::vector<Range> ranges;
  for (const std::string& item : split_list(flags)) {
    const std::vector<std::string_view> ends = base::split(item, '-');
    const auto first = base::parse_integer<std::uint32_t>(base::trim(ends.front()));
    const auto last = base::parse_integer<std::uint32_t>(base::trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last) {
      refuse_value(flag, "numbers and ranges such as 0,2-5", item);
    }
    ranges.push_back({*first, *last});
  }
  return ranges;
}

/// "12.5" in nanoseconds.
std::optional<std::uint64_t> read_seconds(std::string_view text, std::uint64_t if_empty) {
  if (text.empty()) return if_empty;
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  if (fraction.size() > 9) return std::nullopt;
  return base::parse_integer<std::uint64_t>(
      fmt::format("{}{:0<9}", text.substr(0, point), fraction));
}

/// "START,STOP START,STOP"
std::vector<Range> read_times(const std::vector<std::string>& flags) {
  std::vector<Range> ranges;
  for (std::string flag : flags) {
    for (std::size_t at = 0; (at = flag.find(", ")) != std::string::npos;) flag.erase(at + 1, 1);
    for (const std::string_view item : base::words(flag)) {
      const std::vector<std::string_view> ends = base::split(item, ',');
      const auto first = read_seconds(ends.front(), 0);
      const auto last = read_seconds(ends.size() == 2 ? ends.back() : "", UINT64_MAX);
      if (ends.size() > 2 || !first || !last || *first > *last) {
        throw UsageError(
            {.message = fmt::format("--time takes START,STOP in seconds, not '{}'", item),
             .hint = "either end may be left out, as in --time 12.5,"});
      }
      ranges.push_back({*first, *last});
    }
  }
  return ranges;
}

}  // namespace

std::string InputFlags::chosen_path() const {
  struct stat status {};
  const bool is_piped = ::fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
  // Under ssh or a script, standard input is often a pipe that nobody writes to.
  return path.value_or(
      is_piped && ::access("perf.data", F_OK) != 0 && errno == ENOENT ? "-" : "perf.data");
}

Option InputFlags::path_option() {
  return {"-i,--input", "FILE", "The recording (default: perf.data); - is standard input", &path};
}

std::vector<Option> InputFlags::symbol_options() {
  return {
      {"-k,--vmlinux", "FILE", "The recorded kernel's image", &symbols.vmlinux},
      {"--kallsyms", "FILE", "A copy of the recorded kernel's /proc/kallsyms", &symbols.kallsyms},
      {"-f,--force", "", "Read the files of any user (always on)", &force},
      {"--symfs", "DIR", "Look for programs and libraries under this folder", &symbols.symfs},
      {"--guestvmlinux", "FILE", "The guest kernel's image", &symbols.guest_vmlinux},
      {"--guestkallsyms", "FILE", "A copy of the guest's /proc/kallsyms", &symbols.guest_kallsyms}};
}

std::vector<Option> InputFlags::selection_options() {
  return {where_option("--where", where),
          {"-c,--comms", "LIST", "Only these commands", &comms},
          {"--pid", "LIST", "Only these processes", &pids},
          {"--tid", "LIST", "Only these threads", &tids},
          {"-C,--cpu", "LIST", "Only these CPUs", &cpus},
          {"--time", "START,STOP", "Only between these times, in seconds", &times},
          {"-d,--dsos", "LIST", "Only samples in these programs, libraries or modules", &dsos},
          {"-S,--symbols", "LIST", "Only samples in these functions", &symbol_names},
          {"--raw", "", "Take fields as recorded, without computed and decoded values", &raw}};
}

std::vector<Option> InputFlags::stack_options() {
  return {{"--max-stack", "N", "Cut stacks after this many frames", &max_stack},
          {"--inline", "", "Give inlined functions frames of their own", &inlined},
          {"--no-inline", "", "Do not (the default)", &not_inlined}};
}

trace::model::SessionOptions InputFlags::session_options() const {
  return {symbols,
          raw ? trace::format::Decoding::raw : trace::format::Decoding::full,
          {max_stack.value_or(SIZE_MAX), inlined && !not_inlined}};
}

trace::model::Selection InputFlags::selection() const {
  trace::model::Selection result{split_list(comms),        split_list(dsos),
                                 split_list(symbol_names), read_ids("--pid", pids),
                                 read_ids("--tid", tids),  read_ids("--cpu", cpus),
                                 read_times(times)};
  if (where) result.where = trace::format::parse_expression(*where);
  return result;
}

void write_output(const std::string& path,
                  const std::function<void(trace::format::Output&)>& print) {
  base::OutputFile file(path);
  trace::format::Output out(file.fd());
  print(out);
  out.flush();
  file.publish(false);
}

Input::Input(const InputFlags& flags)
    : selection_(flags.selection()),
      reader_(flags.chosen_path()),
      session_(reader_.metadata(), flags.session_options()) {
  use_huge_pages();
  base::allow_many_files();  // Each image with symbols holds one, and there may be thousands.
  (void)std::signal(SIGPIPE, SIG_DFL);  // A closed pipe ends us quietly, whatever our parent chose.
  (void)std::signal(SIGBUS, [](int) {
    constexpr std::string_view kMessage =
        "ktrace: error: a file shrank, or its disk failed, while it was being read\n";
    [[maybe_unused]] const ssize_t written =
        ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
    ::_exit(1);
  });
  if (reader_.can_reopen()) return;
  // Ctrl-C also reaches the recorder at the other end of the pipe, whose last events we wait for.
  struct sigaction once {};
  once.sa_handler = [](int) {};
  once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &once, nullptr);
}

void Input::replay(trace::model::Consumer& consumer, const trace::model::Progress& progress) {
  trace::model::Selector selector(selection_, session_, consumer);
  trace::model::replay(reader_, session_, selector.is_idle() ? consumer : selector, progress);
}

void Input::read(trace::model::Consumer& consumer) {
  replay(consumer, {});
}

void Input::load(trace::model::Consumer& consumer) {
  bool is_shown = false;
  replay(consumer, [&](double share) {
    show_progress(fmt::format("reading {}: {:.0f}%", reader_.metadata().name(), 100 * share));
    is_shown = true;
  });
  if (is_shown) show_progress("");
}

void Input::finish() {
  for (const base::Diagnostic& warning : reader_.warnings()) warn(warning);
  for (const base::Diagnostic& warning : session_.warnings()) warn(warning);
  if (session_.damage()) throw base::Error(*session_.damage());
}

}  // namespace cli::ktrace
