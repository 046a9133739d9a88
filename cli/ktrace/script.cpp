#include <fcntl.h>
#include <fmt/core.h>

#include <memory>

#include "base/second_thread.h"
#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/options.h"
#include "trace/script/csv_printer.h"
#include "trace/script/dump.h"
#include "trace/script/handlers.h"
#include "trace/script/json_printer.h"
#include "trace/script/skeleton.h"
#include "trace/script/text_printer.h"

namespace cli::ktrace {
namespace {

namespace script = trace::script;

struct ScriptFlags {
  InputFlags input;
  std::string format = "text";
  std::vector<std::string> fields;
  bool nanoseconds = false;
  bool relative_time = false;
  bool delta_time = false;
  bool hide_stacks = false;
  bool show_losses = false;
  bool show_tasks = false;
  bool show_maps = false;
  bool show_switches = false;
  bool dump = false;
  bool header = false;
  bool header_only = false;
  std::optional<std::string> handlers;
  std::vector<std::string> arguments;
  std::optional<std::string> skeleton;
  bool list = false;
};

script::TextOptions text_options(const ScriptFlags& flags) {
  using Clock = script::TextOptions::Clock;
  if (flags.relative_time && flags.delta_time)
    throw UsageError({.message = "--reltime and --deltatime exclude each other"});
  script::TextOptions options{.clock = flags.relative_time ? Clock::since_first
                                       : flags.delta_time  ? Clock::since_previous
                                                           : Clock::absolute,
                              .nanoseconds = flags.nanoseconds,
                              .show_stacks = !flags.hide_stacks,
                              .show_losses = flags.show_losses,
                              .second_thread = base::has_second_cpu()};
  try {
    for (const std::string& change : flags.fields) options.fields.change(change);
  } catch (const base::Error& error) {
    throw UsageError(error.diagnostic());
  }
  return options;
}

/// Prints the header first. A pipe's is known only when its samples begin.
class HeaderPrinter final : public trace::model::Consumer {
 public:
  HeaderPrinter(const trace::data::Reader& reader, trace::format::Output& out, Consumer& next)
      : reader_(reader), out_(out), next_(next) {}

  void begin() override {
    script::print_header(reader_, out_);
    next_.begin();
  }
  void sample(const trace::model::Event& event) override { next_.sample(event); }
  void lost(const trace::model::Loss& loss) override { next_.lost(loss); }
  void notice(const trace::model::Notice& notice) override { next_.notice(notice); }
  void pause() override { next_.pause(); }

 private:
  const trace::data::Reader& reader_;
  trace::format::Output& out_;
  Consumer& next_;
};

void print_text(const ScriptFlags& flags, script::TextOptions options, Input& input,
                trace::format::Output& out) {
  trace::model::Session& session = input.session();
  if (flags.show_tasks)
    session.deliver_also({PERF_RECORD_COMM, PERF_RECORD_FORK, PERF_RECORD_EXIT});
  if (flags.show_maps) session.deliver_also({PERF_RECORD_MMAP, PERF_RECORD_MMAP2});
  if (flags.show_switches) session.deliver_also({PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE});
  script::TextPrinter printer(session, out, std::move(options));
  HeaderPrinter with_header(input.reader(), out, printer);
  input.read(flags.header ? with_header : static_cast<trace::model::Consumer&>(printer));
}

void skip_to_samples(trace::data::Reader& reader) {
  while (const auto record = reader.next()) {
    if (record->type == PERF_RECORD_SAMPLE) return;
  }
}

void write_skeleton(Input& input, std::string_view language) {
  const bool is_python = choose("--gen-script", language, {"python", "py", "perl", "pl"}) < 2;
  skip_to_samples(input.reader());
  input.session().learn_types();
  const std::string path = is_python ? "perf-script.py" : "perf-script.pl";
  const base::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file)
    throw base::system_error(errno, "cannot create " + path,
                             errno == EEXIST ? "move it away first" : "");
  base::write_all(
      file.get(),
      is_python ? script::python_skeleton(input.session()) : script::perl_skeleton(input.session()),
      path);
  note(fmt::format("wrote {0}; run it with 'ktrace script -s {0}'", path));
}

int run(ScriptFlags& flags) {
  if (flags.list) {
    for (const auto& [name, summary] : script::bundled_scripts())
      fmt::print("{:<16}{}\n", name, summary);
    return 0;
  }
  if (!flags.arguments.empty() && !flags.handlers) {
    throw UsageError({.message = fmt::format("unexpected argument '{}'", flags.arguments.front()),
                      .hint = "name a recording with -i, or a script with -s"});
  }
  enum { kText, kJson, kCsv };
  const std::size_t format = choose("--format", flags.format, {"text", "json", "csv"});
  const bool shapes_text = !flags.fields.empty() || flags.relative_time || flags.delta_time ||
                           flags.header || flags.dump || flags.show_tasks || flags.show_maps ||
                           flags.show_switches;
  if (format != kText && shapes_text) {
    throw UsageError({.message = "-F, -D, --header, --reltime, --deltatime and --show-*-events are "
                                 "only for --format text"});
  }
  if (flags.handlers && (format != kText || shapes_text)) {
    throw UsageError({.message = "with -s, only the script prints"});
  }
  script::TextOptions options = text_options(flags);
  constexpr std::uint64_t kPerfsDeepestStack = 127;
  if (format == kText && !flags.handlers && !flags.input.max_stack)
    flags.input.max_stack = kPerfsDeepestStack;
  Input input(flags.input);
  trace::format::Output out;
  if (flags.skeleton) {
    write_skeleton(input, *flags.skeleton);
  } else if (flags.handlers) {
    input.read(*script::load_handlers(*flags.handlers, flags.arguments, input.session()));
  } else if (flags.header_only) {
    skip_to_samples(input.reader());
    script::print_header(input.reader(), out);
  } else if (flags.dump) {
    if (flags.header) script::print_header(input.reader(), out);
    script::dump_records(input.reader(), out);
  } else if (format == kJson) {
    script::JsonPrinter printer(input.session(), out, options.show_stacks);
    input.read(printer);
  } else if (format == kCsv) {
    script::CsvPrinter printer(input.session(), out, options.show_stacks);
    input.read(printer);
  } else {
    print_text(flags, std::move(options), input, out);
  }
  input.finish();
  return 0;
}

}  // namespace

Command script_command() {
  const auto flags = std::make_shared<ScriptFlags>();
  return {.name = "script",
          .summary = "Print a recording's samples, or run handlers on them.",
          .examples =
              "  ktrace script\n"
              "  ktrace script --where 'retval < 0' --format json\n"
              "  ktrace script -F comm,pid,time,trace --ns\n"
              "  ktrace script -s failed-calls",
          .options = join_options(
              {{flags->input.path_option(),
                {"--format", "text|json|csv", "How to print; JSON has one object a line",
                 &flags->format},
                {"-F,--fields", "LIST", "The parts of a line: comm,pid,time,trace or +pid,-cpu",
                 &flags->fields},
                {"-s,--script", "FILE",
                 "Run the handlers of a .py or .pl file, or of a bundled script", &flags->handlers},
                {"-g,--gen-script", "LANGUAGE",
                 "Write perf-script.py or .pl to start from: python or perl", &flags->skeleton},
                {"-l,--list", "", "List the bundled scripts", &flags->list},
                {"--ns", "", "Show times to the nanosecond", &flags->nanoseconds},
                {"--reltime", "", "Show times since the first sample", &flags->relative_time},
                {"--deltatime", "", "Show times since the previous sample", &flags->delta_time},
                {"-G,--hide-call-graph", "", "Leave stacks out", &flags->hide_stacks},
                {"--show-lost-events", "", "Show where events were lost", &flags->show_losses},
                {"--show-task-events", "", "Show forks, exits and new names", &flags->show_tasks},
                {"--show-mmap-events", "", "Show new maps", &flags->show_maps},
                {"--show-switch-events", "", "Show context switches, from 'record --switch-events'",
                 &flags->show_switches},
                {"--header", "", "Describe the recording first", &flags->header},
                {"--header-only", "", "Only describe the recording", &flags->header_only},
                {"-D,--dump-raw-trace", "", "Dump every record as it is stored", &flags->dump}},
               flags->input.selection_options(),
               flags->input.stack_options(),
               flags->input.symbol_options()}),
          .operands = {"[ARGUMENT...]", &flags->arguments},
          .run = [flags] { return run(*flags); }};
}

}  // namespace cli::ktrace
