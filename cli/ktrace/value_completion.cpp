#include "cli/ktrace/value_completion.h"

#include <algorithm>
#include <cctype>

#include "cli/ktrace/field_completion.h"
#include "cli/spec_completion.h"
#include "trace/record/counters.h"
#include "tracefs/tracefs.h"

namespace cli::ktrace {
namespace {

/// The tracepoints and probes that start with `stem`. None for a user who may not see them.
std::vector<std::string> tracepoints(const std::string& stem) try {
  const std::size_t colon = stem.find(':');
  std::vector<std::string> names;
  for (const tracefs::EventName& event : tracefs::Tracefs::find().events(
           colon == std::string::npos ? stem + '*' : stem.substr(0, colon))) {
    if (event.group != "ftrace") names.push_back(event.text());
  }
  return names;
} catch (const base::Error&) {
  return {};
}

}  // namespace

Completions complete_value(const Unfinished& value) {
  const auto takes = [&](const char* what) {
    return value.value_name.find(what) != std::string::npos;
  };
  if (std::optional<Completions> fields = complete_fields(value)) return *std::move(fields);
  if (value.option == "--syscall") return complete_system_call(value);
  if (value.option == "--errno") {
    Completions errors{.candidates = errno_names()};
    errors.candidates.emplace_back("NULL");
    if (!value.text.empty() && std::islower(value.text[0] & 0xff) != 0) {
      for (std::string& name : errors.candidates)
        std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    }
    return errors;
  }
  const bool reads_memory = value.command == "print" || value.command == "writes";
  if (reads_memory && takes("EXPR")) return complete_spec(value);
  const bool may_be_event = takes("EVENT") || value.command == "list";
  const std::size_t start = value.text.find_last_of(",{") + 1;
  Completions events{.kept = value.text.substr(0, start), .is_open = true};
  if (may_be_event) events.candidates = tracepoints(value.text.substr(start));
  if (!takes("SPEC") && !takes("FUNC")) {
    for (const trace::record::Counter& counter : trace::record::known_counters()) {
      if (may_be_event) events.candidates.push_back(counter.name);
    }
    return events;
  }
  if (!events.candidates.empty() && value.text.find(':') != std::string::npos) return events;
  Completions both = complete_spec(value);
  if (both.kept == events.kept)
    std::ranges::copy(events.candidates, std::back_inserter(both.candidates));
  return both;
}

}  // namespace cli::ktrace
