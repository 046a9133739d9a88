#include "live/probe_parts.h"

#include <algorithm>
#include <set>

#include "probe/naming.h"
#include "tracefs/probes/install.h"
#include "tracefs/probes/lower.h"
#include "tracefs/probes/recipe.h"

namespace live {
namespace {

probe::Output hidden_word(const std::string& name, probe::Expr source) {
  return {.name = name, .source = std::move(source), .title = name};
}

/// `plan` as several with the same sites, so that no event can outgrow the kernel's buffer: each
/// has one string of unknown length at most.
std::vector<probe::Plan> split_strings(const probe::Plan& plan) {
  probe::Plan bare = plan;
  for (probe::PlanSite& site : bare.sites) site.outputs.clear();
  std::vector<probe::Plan> parts = {bare};
  for (std::size_t index = 0; index < plan.outputs().size(); ++index) {
    const probe::Output& output = plan.outputs()[index];
    if (tracefs::long_strings(output) > 0 && tracefs::long_strings(parts.back()) > 0)
      parts.push_back(bare);
    for (std::size_t site = 0; site < plan.sites.size(); ++site)
      parts.back().sites[site].outputs.push_back(plan.sites[site].outputs[index]);
  }
  return parts;
}

/// The entry's parts, and then the others. Each records which call it belongs to.
std::vector<std::pair<probe::Plan, bool>> plans_of(const probe::Tap& tap) {
  const unsigned machine = tap.plan.target->machine();
  std::vector<std::pair<probe::Plan, bool>> plans;
  if (tap.entry) {
    probe::Plan entry = *tap.entry;
    for (const std::uint64_t number : tap.entry_registers()) {
      for (probe::PlanSite& site : entry.sites)
        site.outputs.push_back(
            hidden_word(tracefs::entry_field(machine, number), probe::reg(number)));
    }
    for (probe::Plan& part : split_strings(entry)) plans.emplace_back(std::move(part), true);
  }
  for (probe::Plan& part : split_strings(tap.plan)) plans.emplace_back(std::move(part), false);
  if (plans.size() == 1) return plans;
  for (auto& [plan, is_entry] : plans) {
    for (probe::PlanSite& site : plan.sites) {
      site.outputs.push_back(
          hidden_word(kCallValue, site.call.value_or(probe::leaf(probe::Expr::Kind::stack))));
    }
  }
  for (probe::PlanSite& site : plans.back().first.sites) {
    if (!tap.is_at_exits()) break;
    site.outputs.push_back(hidden_word(kCallerValue, probe::return_address(machine)));
    site.outputs.push_back(hidden_word(kDepthValue, probe::constant(site.address - site.function)));
    site.outputs.push_back(
        hidden_word(kIsSharedValue, probe::constant(site.is_shared_exit ? 1 : 0)));
  }
  return plans;
}

/// Adds the tap's probes to `all`, under names that `events` does not have yet.
Source lower_tap(const Subject& subject, const std::string& group, std::set<std::string>& events,
                 tracefs::ProbeSet& all) {
  const probe::Tap& tap = *subject.tap;
  Source source{.word = subject.word, .shown_as = tap.plan.event.text(), .tap = &tap};
  auto plans = plans_of(tap);
  std::set<std::string> fields;
  for (const auto& [plan, is_entry] : plans) {
    for (const probe::Output& output : plan.outputs()) fields.insert(output.name);
  }
  const tracefs::LowerOptions options{
      .max_active = tap.plan.is_from_glob ? 0 : tracefs::kMostActiveCalls, .with_guards = true};
  for (auto& [plan, is_entry] : plans) {
    const std::string wanted = tap.plan.event.name + (is_entry ? "__entry" : "");
    const auto is_taken = [&](const std::string& name) { return events.contains(name); };
    plan.event = {group, probe::free_name(probe::to_identifier(wanted, schema::kMaxEventName),
                                          schema::kMaxEventName, is_taken)};
    events.insert(plan.event.name);
    all.probes.push_back(tracefs::lower(plan, options, fields, all.warnings));
    source.events = plan.event.text();
    source.parts.push_back({source.events, is_entry, all.probes.back().values});
    for (const probe::Output& output : plan.outputs()) {
      if (output.shape.kind == probe::Shape::Kind::string_array && output.shape.length > 1) {
        probe::fail(output.span,
                    "the perf engine cannot keep several strings within one event's room",
                    "use the BPF engine, or name the elements one by one");
      }
    }
  }
  // The kernel calls the probe that was added last first. An entry's must come before the return's,
  // which replaces the return address that the entry's stack needs.
  std::reverse(all.probes.end() - std::ssize(plans), all.probes.end());
  if (plans.size() == 1) source.parts.clear();
  return source;
}

}  // namespace

ProbeParts::ProbeParts(const std::vector<Subject>& subjects) {
  std::optional<tracefs::Tracefs> tracefs;
  tracefs::ProbeSet all;
  std::set<std::string> events;
  for (const Subject& subject : subjects) {
    if (!subject.tap) {
      sources_.push_back({.word = subject.word, .events = subject.events});
      continue;
    }
    if (!tracefs) tracefs = tracefs::Tracefs::find();
    tracefs->require(tracefs::probe_kind(*subject.tap->plan.target));
    if (!group_) group_.emplace(*tracefs);
    sources_.push_back(lower_tap(subject, group_->name(), events, all));
  }
  if (!tracefs) return;
  install(*tracefs, all);
  warnings_ = std::move(all.warnings);
  refused_ = std::move(all.skipped);
  std::set<std::string> added;
  for (const tracefs::Probe& probe : all.probes) added.insert(probe.event().text());
  std::erase_if(sources_, [&](const Source& source) {
    const auto is_added = [&](const Part& part) { return added.contains(part.event); };
    return source.tap != nullptr &&
           !(added.contains(source.events) && std::ranges::all_of(source.parts, is_added));
  });
}

}  // namespace live
