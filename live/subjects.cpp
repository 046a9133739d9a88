#include "live/subjects.h"

#include <fmt/ranges.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "probe/query/queries.h"
#include "probe/site/system_calls.h"
#include "probe/site/tracepoints.h"
#include "trace/record/counters.h"
#include "tracefs/tracefs.h"

namespace live {
namespace {

/// "sched:sched_switch" is an event and "tun:tun_open" a spec. One that is misspelt counts as an
/// event if only an event could be meant, so that it gets the right suggestion.
bool names_events(std::string_view text, bool in_program) {
  text = base::trim(text);
  const std::string_view first = text.substr(0, text.find_first_of(",/"));
  if (first.find_first_of(" \t=%;@") != std::string_view::npos) return false;
  const std::vector<std::string_view> parts = base::split(first, ':');
  const auto counter = trace::record::find_counter(parts[0]);
  if (counter && counter->type != PERF_TYPE_RAW) return !in_program;
  if (parts.size() < 2 || parts[1].empty() || parts[0] == "tracepoint") return false;
  if (parts[0] == "mem" && parts[1].starts_with("0x")) return true;
  const std::string group(parts[0]);
  const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  if (!tracefs.events(group, std::string(parts[1])).empty()) return true;
  const bool is_line = std::isdigit(static_cast<unsigned char>(parts[1][0])) != 0;
  const bool is_group =
      group == "probe" || ::access(tracefs.path("events/" + group).c_str(), F_OK) == 0;
  return is_group && !is_line && ::access(("/sys/module/" + group).c_str(), F_OK) != 0;
}

bool is_whole_function(const probe::Point& point) {
  return point.kind == probe::Point::Kind::function && !point.line && !point.pattern &&
         point.offset.value_or(0) == 0;
}

/// For a name that is no function, but a tracepoint's without its group.
base::Error with_event_offered(const base::Error& error, const std::string& name) {
  if (!base::is_identifier(name)) return error;
  const std::vector<tracefs::EventName> events = tracefs::Tracefs::find().events("*", name);
  if (events.empty()) return error;
  base::Diagnostic said = error.diagnostic();
  said.hint = fmt::format("did you mean the event '{}'?", events.front().text());
  return base::Error(std::move(said));
}

[[noreturn]] void refuse_duration(std::string_view event) {
  throw base::Error(
      {.message = fmt::format("'{}' is an event, which has no duration of its own", event),
       .hint = "name a function, or two events with --from and --to"});
}

}  // namespace

void Subjects::add_tracepoint(const probe::Spec& spec, bool decodes_unasked) {
  add_events(spec.point.provider.text + ':' + spec.point.name.text);
  if (spec.arguments.empty() && !spec.event) return;
  // An engine with a check is one that lowers values to tracefs.
  if (check_)
    probe::fail(spec.arguments.empty() ? spec.span : spec.arguments[0].span,
                "tracefs cannot add values to a tracepoint");
  probe::Taps taps = resolve_tracepoint(spec, targets_, decodes_unasked);
  std::ranges::move(taps.warnings, std::back_inserter(warnings_));
  if (!taps.all[0].plan.outputs().empty()) all_.back().added = std::move(taps.all[0].plan);
}

void Subjects::add(const std::string& text, Reading reading) {
  const bool in_program = !targets_.choice().binary.empty();
  if (names_events(text, in_program)) {
    if (reading == Reading::as_call) refuse_duration(text);
    return add_events(text);
  }
  probe::Spec spec = probe::parse_spec(text);
  take_as_system_call(spec.point, targets_, warnings_);
  if (const std::optional<probe::Point> point = as_tracepoint(spec.point, targets_)) {
    if (reading == Reading::as_call) refuse_duration(point->span.text());
    spec.point = *point;
    return add_tracepoint(spec, reading == Reading::for_people);
  }
  if (reading == Reading::as_call) {
    if (spec.point.line || spec.point.pattern || spec.point.kind == probe::Point::Kind::marker) {
      probe::fail(spec.point.span, "only a whole function has a duration",
                  "time one place to another with --from and --to");
    }
    spec.point.is_return = true;
  }
  if (reading == Reading::as_call ||
      (reading == Reading::for_people && is_whole_function(spec.point)))
    add_default_values(spec, targets_, check_);
  try {
    probe::Taps taps = resolve_taps(spec, targets_, check_, reading == Reading::for_people);
    for (probe::Tap& tap : taps.all) all_.push_back({.word = words_, .tap = std::move(tap)});
    std::ranges::move(taps.warnings, std::back_inserter(warnings_));
    skipped_ += taps.skipped;
  } catch (const base::Error& error) {
    if (reading == Reading::as_call || in_program) throw;
    throw with_event_offered(error, text);
  }
  ++words_;
}

void Subjects::add_all(const std::vector<std::string>& texts, Reading reading) {
  for (const std::string& text : texts) {
    try {
      add(text, reading);
    } catch (const base::Error& error) {
      if (&text == &texts.front() || text.find(' ') != std::string::npos) throw;
      // A lone word after a spec may not be meant as another.
      base::Diagnostic said = error.diagnostic();
      said.hint = fmt::format("a spec with values goes in quotes, and a command after '--'{}{}",
                              said.hint.empty() ? "" : "; otherwise, ", said.hint);
      throw base::Error(std::move(said));
    }
  }
  if (std::ranges::all_of(all_, [](const Subject& each) { return each.tap.has_value(); }))
    std::ranges::move(probe::doubt_quotes(texts, targets_), std::back_inserter(warnings_));
  drop_repeats();
}

void Subjects::limit_to(const std::string& function) {
  probe::Spec spec = probe::parse_spec(function);
  take_as_system_call(spec.point, targets_, warnings_);
  const probe::Point& point = spec.point;
  if (point.kind != probe::Point::Kind::function || point.line || point.pattern || point.offset ||
      point.is_return || !spec.arguments.empty() || names_many(point)) {
    probe::fail(spec.span, "--under takes just the name of one function");
  }
  if (targets_.of(point).is_go())
    probe::fail(spec.span, "a call in Go moves between threads, so no task is inside it");
  spec.point.is_return = true;
  probe::Taps taps = resolve_taps(spec, targets_, check_);
  std::ranges::move(taps.warnings, std::back_inserter(warnings_));
  scope_ = std::move(taps.all);
  for (const probe::Tap& tap : scope_) {
    if (!tap.is_at_exits() || !tap.may_miss_returns) continue;
    probe::fail(spec.span,
                fmt::format("'{}' may leave by a jump, so the end of a call cannot be seen",
                            point.name.text),
                "name its caller, or the function that it jumps to");
  }
}

/// Specs that ask for different values at one place are different questions, and both stay.
void Subjects::drop_repeats() {
  std::multimap<schema::EventName, std::size_t> kept_as;
  std::vector<Subject> kept;
  const auto repeats = [](const probe::Tap& one, const probe::Tap& other) {
    return one.plan.repeats(other.plan) && one.entry.has_value() == other.entry.has_value() &&
           (!one.entry || one.entry->repeats(*other.entry));
  };
  for (Subject& subject : all_) {
    if (subject.tap) {
      const auto [first, last] = kept_as.equal_range(subject.tap->plan.event);
      const auto is_same = [&](const auto& each) {
        return repeats(*kept[each.second].tap, *subject.tap);
      };
      if (std::any_of(first, last, is_same)) continue;
      kept_as.emplace(subject.tap->plan.event, kept.size());
    }
    kept.push_back(std::move(subject));
  }
  all_ = std::move(kept);
}

std::size_t Subjects::site_count() const {
  std::size_t count = 0;
  for (const Subject& subject : all_) {
    if (!subject.tap) continue;
    count += subject.tap->plan.sites.size();
    if (subject.tap->entry) count += subject.tap->entry->sites.size();
  }
  return count;
}

std::vector<base::Diagnostic> Subjects::warnings(std::size_t refused) const {
  std::vector<base::Diagnostic> warnings = targets_.take_warnings();
  for (const base::Diagnostic& warning : warnings_) {
    if (std::ranges::count(warnings, warning.message, &base::Diagnostic::message) == 0)
      warnings.push_back(warning);
  }
  if (skipped_ + refused > 0) {
    warnings.push_back({.message = fmt::format("skipped {} that cannot be probed",
                                               base::counted(skipped_ + refused, "place")),
                        .hint = "'kprobe add -n' with the same spec says why"});
  }
  return warnings;
}

}  // namespace live
