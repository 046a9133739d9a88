#include "live/subjects.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "elf/registers.h"
#include "probe/install.h"
#include "probe/naming.h"
#include "probe/query/queries.h"
#include "probe/value/frame.h"
#include "probe/value/location.h"
#include "probe/value/site_values.h"
#include "trace/record/counters.h"

namespace live {
namespace {

using probe::Probe;
using probe::Term;

/// "sched:sched_switch" is an event and "tun:tun_open" a spec. One that is misspelt counts as an
/// event if only an event could be meant, so that it gets the right suggestion.
bool names_events(std::string_view text, bool in_program) {
  text = base::trim(text);
  const std::string_view first = text.substr(0, text.find_first_of(",/"));
  if (first.find_first_of(" \t=%;@") != std::string_view::npos) return false;
  const std::vector<std::string_view> parts = base::split(first, ':');
  const auto counter = trace::record::find_counter(parts[0]);
  if (counter && counter->type != PERF_TYPE_RAW) return !in_program;
  if (parts.size() < 2 || parts[1].empty()) return false;
  const std::string group(parts[0]);
  const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  if (!tracefs.events(group, std::string(parts[1])).empty()) return true;
  const bool is_line = std::isdigit(static_cast<unsigned char>(parts[1][0])) != 0;
  const bool is_group =
      group == "probe" || ::access(tracefs.path("events/" + group).c_str(), F_OK) == 0;
  return is_group && !is_line && ::access(("/sys/module/" + group).c_str(), F_OK) != 0;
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

bool mentions_result(const Term& term) {
  return (term.kind == Term::Kind::special && term.name.text == "retval") ||
         std::ranges::any_of(term.operands, mentions_result);
}

bool mentions_variables(const Term& term) {
  const std::string& name = term.name.text;
  return term.kind == Term::Kind::variable ||
         (term.kind == Term::Kind::special &&
          (name.starts_with("arg") || name == "params" || name == "vars")) ||
         std::ranges::any_of(term.operands, mentions_variables);
}

void add_frame(tracefs::Definition& site, const std::string& fetch, std::int64_t bias) {
  site.arguments.push_back({trace::format::kFrameField, fetch, "x64"});
  site.arguments.push_back({trace::format::kFrameBiasField, fmt::format("\\{}", bias), "s64"});
}

void add_frame_at_entry(Probe& entry, unsigned machine) {
  for (probe::ProbeSite& site : entry.sites)
    add_frame(site.definition, "%sp", elf::entry_stack_depth(machine));
}

void add_frame_within(Probe& probe, probe::Target& target) {
  for (probe::ProbeSite& each : probe.sites) {
    const probe::Site site = probe::site_at(each.address, target);
    std::pair<probe::Expr, std::int64_t> stack;
    try {
      stack = split_offset(probe::Frame(target, site).caller_stack());
    } catch (const probe::Absence&) {
      // It is refused below.
    }
    if (stack.first.kind != probe::Expr::Kind::fetch) {
      probe::fail(
          probe.spec,
          fmt::format("a value is known only from the function's entry, and at {} there is no "
                      "telling which call that was",
                      target.describe(each.address)));
    }
    add_frame(each.definition, stack.first.text, stack.second);
  }
}

std::set<std::string> names_in(const Probe& probe) {
  std::set<std::string> names;
  for (const tracefs::Argument& argument : probe.sites.front().definition.arguments)
    names.insert(argument.name);
  for (const schema::Value& value : probe.values) names.insert(value.name);
  return names;
}

void rename_field(Probe& probe, const std::string& from, const std::string& to) {
  for (probe::ProbeSite& site : probe.sites) {
    for (tracefs::Argument& argument : site.definition.arguments) {
      if (argument.name == from) argument.name = to;
    }
  }
  for (schema::Value& value : probe.values) {
    if (value.name == from) value.name = to;
    std::ranges::replace(value.guards, from, to);
    std::vector<std::string> words;
    for (const std::string_view word : base::words(value.formula)) {
      words.push_back(word == '$' + from          ? '$' + to
                      : word == '$' + from + "[]" ? '$' + to + "[]"
                                                  : std::string(word));
    }
    value.formula = fmt::format("{}", fmt::join(words, " "));
  }
}

/// `probe` with only the sites that `other` has too.
Probe at_sites_of(Probe probe, const Probe& other) {
  std::erase_if(probe.sites, [&](const probe::ProbeSite& site) {
    return std::ranges::count(other.sites, site.address, &probe::ProbeSite::address) == 0;
  });
  return probe;
}

}  // namespace

void Subjects::add(const std::string& text, Reading reading) {
  if (names_events(text, !targets_.choice().binary.empty())) {
    if (reading == Reading::as_call) {
      throw base::Error(
          {.message = fmt::format("'{}' is an event, which has no duration of its own", text),
           .hint = "name a function, or two events with --from and --to"});
    }
    events_.push_back({.subject = count_++, .events = text});
    return;
  }
  probe::Spec spec = probe::parse_spec(text);
  if (reading == Reading::as_call) {
    if (spec.point.line || spec.point.pattern || spec.point.kind == probe::Point::Kind::marker) {
      probe::fail(spec.point.span, "only a whole function has a duration",
                  "time one place to another with --from and --to");
    }
    spec.point.is_return = true;
    if (spec.arguments.empty()) add_default_values(spec);
  }
  try {
    spec.point.is_return ? add_return(spec) : add_spec(spec);
  } catch (const base::Error& error) {
    throw reading == Reading::as_written && targets_.choice().binary.empty()
        ? with_event_offered(error, text)
        : error;
  }
  ++count_;
}

void Subjects::doubt_quotes(const std::vector<std::string>& texts) {
  if (events_.empty())
    std::ranges::move(probe::doubt_quotes(texts, targets_), std::back_inserter(warnings_));
}

std::vector<Probe> Subjects::resolve(const probe::Spec& spec, bool no_inlines) {
  constexpr unsigned kMostCalls = 4096;  // That the kernel lets a return probe follow at once.
  probe::Resolution result =
      probe::resolve({spec}, targets_,
                     {.no_inlines = no_inlines,
                      .max_active = base::is_glob(spec.point.name.text) ? 0 : kMostCalls,
                      .with_guards = true,
                      .with_entry_values = !no_inlines});
  std::ranges::move(result.warnings, std::back_inserter(warnings_));
  skipped_ = std::max(skipped_, result.skipped.size());
  return std::move(result.probes);
}

/// Whether the first site of the spec can record this argument.
bool Subjects::can_read(const probe::Spec& spec, const probe::Argument& argument) {
  probe::Target& target = targets_.of(spec.point);
  probe::Warnings ignored;
  try {
    const auto groups = find_sites(spec.point, {target, ignored, true, targets_.choice().source});
    return !values_at(groups.front().sites.front(), {argument}, target, false).values.empty();
  } catch (const base::Error&) {
    return false;
  }
}

void Subjects::add_default_values(probe::Spec& spec) {
  if (base::is_glob(spec.point.name.text)) return;
  const probe::Spec defaults = probe::parse_spec("f $params $retval");
  probe::Spec at_entry = spec;
  at_entry.point.is_return = false;
  if (can_read(at_entry, defaults.arguments[0])) spec.arguments.push_back(defaults.arguments[0]);
  if (can_read(spec, defaults.arguments[1])) spec.arguments.push_back(defaults.arguments[1]);
}

void Subjects::add_spec(const probe::Spec& spec) {
  for (Probe& probe : resolve(spec, false)) {
    Planned& planned =
        planned_.emplace_back(Planned{count_, probe.event().text(), probe, {}, probe.values});
    if (probe.entry_sites.empty()) continue;
    probe::Target& target = targets_.of(spec.point);
    Probe& entry = planned.entry.emplace(
        Probe{.spec = probe.spec, .image = probe.image, .is_from_glob = probe.is_from_glob});
    for (const tracefs::Definition& site : probe.entry_sites)
      entry.sites.push_back({site, "the entry of " + probe.sites[0].label});
    add_frame_at_entry(entry, target.machine());
    add_frame_within(planned.probe, target);
  }
}

/// Parameters are gone when a function returns, so a second probe reads them at its entry.
void Subjects::add_return(const probe::Spec& spec) {
  probe::Spec at_exit = spec;
  probe::Spec at_entry = spec;
  at_entry.point.is_return = false;
  at_exit.arguments.clear();
  at_entry.arguments.clear();
  bool entry_first = false;
  for (const probe::Argument& argument : spec.arguments) {
    const bool is_list = argument.value.kind == Term::Kind::special;
    // At the exit, this mistake is told its cure.
    const bool lacks_dollar = argument.value.kind == Term::Kind::variable &&
                              argument.value.name.text == "retval" && !can_read(at_entry, argument);
    const bool needs_entry =
        mentions_variables(argument.value) && !mentions_result(argument.value) && !lacks_dollar &&
        (is_list || base::is_glob(spec.point.name.text) || !can_read(spec, argument));
    (needs_entry ? at_entry : at_exit).arguments.push_back(argument);
    entry_first = entry_first || (needs_entry && at_exit.arguments.empty());
  }
  const std::vector<Probe> exits = resolve(at_exit, false);
  const std::vector<Probe> entries = resolve(at_entry, true);
  const std::size_t before = planned_.size();
  for (const Probe& exit : exits) {
    for (const Probe& entry : entries) {
      const auto is_shared = [&](const probe::ProbeSite& site) {
        return std::ranges::count(entry.sites, site.address, &probe::ProbeSite::address) > 0;
      };
      if (std::ranges::none_of(exit.sites, is_shared)) continue;
      add_pair(at_sites_of(exit, entry), at_sites_of(entry, exit), entry_first);
      add_frame_at_entry(*planned_.back().entry, targets_.of(spec.point).machine());
    }
  }
  if (planned_.size() == before) probe::fail(spec.span, "no call has all of these values");
}

void Subjects::add_pair(Probe exit, Probe entry, bool entry_first) {
  const std::set<std::string> at_entry = names_in(entry);
  for (const std::string& name : names_in(exit)) {
    if (!at_entry.contains(name)) continue;
    const auto is_taken = [&](const std::string& each) {
      return at_entry.contains(each) || names_in(exit).contains(each);
    };
    rename_field(exit, name,
                 probe::free_name(probe::to_identifier("retval_" + name, tracefs::kMaxArgumentName),
                                  tracefs::kMaxArgumentName, is_taken));
  }
  for (probe::ProbeSite& site : exit.sites) add_frame(site.definition, "%sp", 0);
  std::vector<schema::Value> values = exit.values;
  values.insert(entry_first ? values.begin() : values.end(), entry.values.begin(),
                entry.values.end());
  planned_.push_back(
      {count_, exit.event().text(), std::move(exit), std::move(entry), std::move(values)});
}

std::vector<Source> Subjects::install() {
  std::vector<Source> sources = events_;
  if (planned_.empty()) return sources;
  tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  for (const Planned& planned : planned_)
    tracefs.require(planned.probe.sites.front().definition.kind);
  const std::string& group = group_.emplace(tracefs).name();
  probe::Resolution all;
  std::set<std::string> names;
  const auto enlist = [&](Probe& probe, const std::string& wanted) {
    const auto is_taken = [&](const std::string& name) { return names.contains(name); };
    const std::string name = probe::free_name(probe::to_identifier(wanted, tracefs::kMaxEventName),
                                              tracefs::kMaxEventName, is_taken);
    probe.rename({group, *names.insert(name).first});
    all.probes.push_back(probe);
  };
  for (Planned& planned : planned_) {
    const std::string name = planned.probe.event().name;
    if (planned.entry) enlist(*planned.entry, name + "__entry");
    enlist(planned.probe, name);
  }
  probe::install(tracefs, all);
  std::ranges::move(all.warnings, std::back_inserter(warnings_));
  skipped_ += all.skipped.size();
  for (const Planned& planned : planned_) {
    if (!tracefs.id(planned.probe.event()) ||
        (planned.entry && !tracefs.id(planned.entry->event())))
      continue;
    sources.push_back({planned.subject, planned.probe.event().text(), planned.shown_as,
                       planned.entry ? planned.entry->event().text() : "", planned.values});
  }
  return sources;
}

std::vector<base::Diagnostic> Subjects::take_warnings() {
  std::vector<base::Diagnostic> warnings = targets_.take_warnings();
  for (base::Diagnostic& warning : std::exchange(warnings_, {})) {
    if (std::ranges::count(warnings, warning.message, &base::Diagnostic::message) == 0)
      warnings.push_back(std::move(warning));
  }
  if (skipped_ > 0) {
    warnings.push_back({.message = fmt::format("skipped {} that cannot be probed",
                                               base::counted(std::exchange(skipped_, 0), "place")),
                        .hint = "'kprobe add -n' with the same spec says why"});
  }
  return warnings;
}

}  // namespace live
