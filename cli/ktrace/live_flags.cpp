#include "cli/ktrace/live_flags.h"

#include <fmt/core.h>

#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/options.h"

namespace cli::ktrace {

std::vector<Option> LiveFlags::options(std::string formats) {
  return join_options({
      {{"--format", std::move(formats), "How to print (default: text)", &format},
       {"-d,--duration", "TIME", "Stop after this long, such as 10s, and end the command",
        [this](const std::string& text) { stream.duration = parse_duration("--duration", text); }}},
      target_options(stream.capture.target),
      cli::target_options(choice),
      {ring_option("--mmap-pages", stream.capture.buffering),
       {"-q,--quiet", "", "Report only errors and losses", &quiet},
       {"-v,--verbose", "", "Show the events and their filters in the kernel", &verbose}},
  });
}

Option LiveFlags::where_option() {
  return ktrace::where_option("-w,--where", where);
}

Operands LiveFlags::operands(const std::string& usage, bool required) {
  return {.usage = usage + " [-- COMMAND...]",
          .target = &subjects,
          .required = required,
          .command = &stream.capture.target.command};
}

void LiveFlags::settle() {
  if (where) stream.where = trace::format::parse_expression(*where);
  stream.session.symbols.vmlinux = choice.vmlinux;
  stream.capture.command_output_to_stderr = format != "text";
  try {
    tracefs::Tracefs tracefs = tracefs::Tracefs::find();
    live::TemporaryGroup::sweep(tracefs);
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

void LiveFlags::add_operands(live::Subjects& to) const {
  for (const std::string& text : subjects) {
    try {
      to.add(text);
    } catch (const base::Error& error) {
      if (&text == &subjects.front() || text.find(' ') != std::string::npos) throw;
      // A lone word after a spec may not be meant as another.
      base::Diagnostic said = error.diagnostic();
      said.hint = fmt::format("a spec with values goes in quotes, and a command after '--'{}{}",
                              said.hint.empty() ? "" : "; otherwise, ", said.hint);
      throw base::Error(std::move(said));
    }
  }
  to.doubt_quotes(subjects);
}

void LiveFlags::install(live::Subjects& from) {
  stream.sources = from.install();
  warn_of(from.take_warnings());
}

int LiveFlags::run(
    live::Stream& from, trace::model::Consumer& consumer, std::string_view doing,
    const std::function<std::string(const trace::record::Accounts&)>& conclude) const {
  trace::record::Capture& capture = from.capture();
  tell_start(capture, quiet);
  for (const trace::record::Event& event : capture.plan().events) {
    if (!verbose || event.is_tracker) continue;
    note(fmt::format("{}{}", event.tracepoint ? event.tracepoint->text() : event.name,
                     event.filter.empty() ? "" : ", filtered in the kernel by " + event.filter));
  }
  return run_to_end(capture, [&] {
    const trace::record::Accounts accounts = from.run(consumer, [&] {
      if (quiet || !stream.capture.target.command.empty()) return;
      note(fmt::format("{}{}", doing, stream.duration ? "" : " until Ctrl-C"));
    });
    const std::string summary = conclude(accounts);
    tell_end(accounts, quiet);
    warn_of(from.session().machine().images().warnings());
    if (!quiet || accounts.lost > 0)
      note(fmt::format("{}, {}", summary, losses_text(accounts, "--mmap-pages")));
  });
}

}  // namespace cli::ktrace
