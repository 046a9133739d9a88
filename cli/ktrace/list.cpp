#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "trace/record/counters.h"
#include "tracefs/tracefs.h"

namespace cli::ktrace {
namespace {

struct ListFlags {
  std::vector<std::string> patterns;
  bool verbose = false;
  bool names_only = false;
};

/// A pattern is a kind of event, a glob, or a part of a name.
bool is_wanted(const ListFlags& flags, std::string_view kind, const std::string& name) {
  return flags.patterns.empty() ||
         std::ranges::any_of(flags.patterns, [&](const std::string& text) {
           const bool is_kind =
               text == "hw" || text == "sw" || text == "cache" || text == "tracepoint";
           if (is_kind) return text == kind;
           if (text.find(':') != std::string::npos)
             return base::glob_match(text, name) || (text.ends_with(':') && name.starts_with(text));
           return base::glob_match('*' + text + '*', name);
         });
}

void show(const ListFlags& flags, const std::string& name, const std::string& alias,
          std::string_view kind) {
  if (flags.names_only) {
    fmt::print("{}\n", name);
  } else {
    fmt::print("  {:<50} [{} event]\n", alias.empty() ? name : name + " OR " + alias, kind);
  }
}

std::size_t list_counters(const ListFlags& flags) {
  std::size_t shown = 0;
  for (const trace::record::Counter& counter : trace::record::known_counters()) {
    const auto [kind, label] = counter.type == PERF_TYPE_SOFTWARE ? std::pair("sw", "Software")
                               : counter.type == PERF_TYPE_HARDWARE
                                   ? std::pair("hw", "Hardware")
                                   : std::pair("cache", "Hardware cache");
    const bool wanted =
        is_wanted(flags, kind, counter.name) || is_wanted(flags, kind, counter.alias);
    if (!wanted || !trace::record::is_supported(counter)) continue;
    show(flags, counter.name, counter.alias, label);
    ++shown;
  }
  return shown;
}

void show_fields(const std::string& format) {
  constexpr std::string_view kField = "\tfield:";
  for (std::string_view line : base::lines(format)) {
    if (!line.starts_with(kField) || line.find(" common_") != std::string_view::npos) continue;
    line.remove_prefix(kField.size());
    fmt::print("      {}\n", base::printable(line.substr(0, line.find(';'))));
  }
}

std::size_t list_tracepoints(const ListFlags& flags) {
  const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  std::size_t shown = 0;
  for (const tracefs::EventName& event : tracefs.events()) {
    if (event.group == "ftrace" || !is_wanted(flags, "tracepoint", event.text())) continue;
    show(flags, event.text(), "", "Tracepoint");
    if (flags.verbose) show_fields(tracefs.recorded_format(event));
    ++shown;
  }
  return shown;
}

int list(const ListFlags& flags) {
  std::size_t shown = list_counters(flags);
  try {
    shown += list_tracepoints(flags);
  } catch (const base::Error& error) {
    if (shown == 0) throw;
    warn({.message = fmt::format("tracepoints are not listed: {}", error.what()),
          .hint = error.diagnostic().hint});
  }
  if (shown == 0) {
    throw base::Error({.message = "this machine has no such event",
                       .hint = "'ktrace list' with no pattern shows all that it has"});
  }
  return 0;
}

}  // namespace

Command list_command() {
  const auto flags = std::make_shared<ListFlags>();
  return {.name = "list",
          .summary = "List the events that can be recorded.",
          .examples =
              "  ktrace list sw\n"
              "  ktrace list -v 'sched:*wak*'",
          .options = {{"-v,--verbose", "", "Show the fields of tracepoints", &flags->verbose},
                      {"--raw-dump", "", "Print only the names", &flags->names_only}},
          .operands = {"[hw|sw|cache|tracepoint|PATTERN]...", &flags->patterns},
          .run = [flags] { return list(*flags); }};
}

}  // namespace cli::ktrace
