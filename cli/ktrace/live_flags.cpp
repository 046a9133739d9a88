#include "cli/ktrace/live_flags.h"

#include <fmt/core.h>

#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/options.h"
#include "tracefs/probes/temporary_group.h"

namespace cli::ktrace {

std::vector<Option> LiveFlags::options(std::string formats, std::string_view usual) {
  return join_options({
      {{"--format", std::move(formats), fmt::format("How to print (default: {})", usual), &format},
       {"-d,--duration", "TIME", "Stop after this long, such as 10s, and end the command",
        [this](const std::string& text) {
          stream.setting.capture.duration = parse_duration("--duration", text);
        }}},
      target_options(stream.setting.capture.target),
      cli::target_options(choice),
      {ring_option("--mmap-pages", stream.setting.capture.buffering),
       {"-q,--quiet", "", "Report only errors and losses", &quiet},
       {"-v,--verbose", "", "Show the engine, and what it does in the kernel", &verbose}},
  });
}

std::vector<Option> LiveFlags::subject_options() {
  return {
      where_option("-w,--where", where),
      {"--under", "FUNC", "Only the hits that a task makes while it is inside FUNC", &stream.under},
      {"--engine", "auto|bpf|perf",
       "Handle the hits with BPF or with perf events (default: BPF where it works)",
       [this](const std::string& text) {
         stream.engine =
             static_cast<live::EngineChoice>(choose("--engine", text, {"auto", "bpf", "perf"}));
       }},
      {"--max-probes", "N", "Refuse to add more probes than this (default: 5000)",
       [this](const std::string& text) {
         stream.max_probes = parse_number("--max-probes", text, 1, INT32_MAX);
       }}};
}

Operands LiveFlags::operands(const std::string& usage, bool required) {
  return {.usage = usage + " [-- COMMAND...]",
          .target = &subjects,
          .required = required,
          .command = &stream.setting.capture.target.command};
}

void LiveFlags::settle() {
  if (where) stream.where = trace::format::parse_expression(*where);
  const trace::record::Target& traced = stream.setting.capture.target;
  choice.tasks = traced.processes;
  choice.tasks.insert(choice.tasks.end(), traced.threads.begin(), traced.threads.end());
  stream.session.symbols.vmlinux = choice.vmlinux;
  stream.setting.capture.command_output_to_stderr = format != "text" && format != "pretty";
  stream.setting.is_verbose = verbose;
  if (!quiet) {
    stream.announce = note;
    stream.setting.progress = show_progress;
  }
  try {
    tracefs::Tracefs tracefs = tracefs::Tracefs::find();
    tracefs::TemporaryGroup::sweep(tracefs);
  } catch (const base::Error&) {
    // Whatever needs tracefs or root will say so.
  }
}

bool LiveFlags::wants_json() const {
  return choose("--format", format, {"text", "json"}) == 1;
}

void LiveFlags::warn_of(const std::vector<base::Diagnostic>& warnings) const {
  if (!quiet) std::ranges::for_each(warnings, warn);
}

int LiveFlags::run(live::Stream& from, trace::model::Consumer& consumer, std::string_view doing,
                   const std::function<std::string()>& conclude) const {
  trace::record::Capture& capture = from.capture();
  warn_of(from.warnings());
  tell_start(capture, quiet);
  if (verbose) std::ranges::for_each(from.explain(), note);
  return run_to_end(capture, [&] {
    const trace::record::Accounts accounts = from.run(consumer, [&] {
      if (quiet || !stream.setting.capture.target.command.empty()) return;
      note(fmt::format("{}{}", doing, stream.setting.capture.duration ? "" : " until Ctrl-C"));
    });
    std::string summary = conclude();
    if (from.unjudged() > 0)
      summary += fmt::format(", {} that --where could not judge", from.unjudged());
    tell_end(accounts, quiet);
    warn_of(from.session().machine().images().warnings());
    if (!quiet || accounts.lost > 0 || from.unjudged() > 0)
      note(fmt::format("{}, {}", summary, losses_text(accounts, "--mmap-pages")));
  });
}

}  // namespace cli::ktrace
