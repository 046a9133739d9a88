#include "probe/resolve.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "base/text.h"
#include "probe/naming.h"
#include "probe/site/tracepoints.h"
#include "probe/target/barriers.h"
#include "probe/value/site_values.h"

namespace probe {
namespace {

struct Candidate {
  const Site* site;
  SiteValues values;
};

/// "a, b and 3 more"
std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t kShown = 4;
  const std::size_t rest = names.size() - std::min(names.size(), kShown);
  names.resize(names.size() - rest);
  return fmt::format("{}{}", fmt::join(names, ", "),
                     rest == 0 ? "" : fmt::format(" and {} more", rest));
}

bool can_share_event(const Candidate& one, const Candidate& other) {
  return std::ranges::equal(one.values.values, other.values.values, &Output::looks_like,
                            &SiteValue::output, &SiteValue::output);
}

/// How likely the user is to have meant a site, when none of them works.
enum class Relevance : std::uint8_t { forbidden_place, inlined_copy, own_function };

Relevance relevance_of(const Site& site) {
  const bool is_own = site.owner() != dwarf::Die() && site.owner() == site.scopes[0];
  return is_own ? Relevance::own_function : Relevance::inlined_copy;
}

/// Turns one spec into plans.
class Resolver {
 public:
  Resolver(const Spec& spec, Target& target, Barriers& barriers, const Options& options,
           Resolution& result)
      : spec_(spec),
        target_(target),
        barriers_(barriers),
        options_(options),
        result_(result),
        is_glob_(names_many(spec.point)) {}

  void run(const std::vector<SiteGroup>& groups);

 private:
  std::vector<Candidate> usable_sites(const SiteGroup& group);
  void keep_shared_values(std::vector<Candidate>& candidates);
  void warn_of_foreign_statics(const std::vector<Candidate>& candidates);
  void add_plans(const SiteGroup& group, std::vector<Candidate> candidates);
  [[nodiscard]] Plan make_plan(const SiteGroup& group, std::span<const Candidate> candidates) const;
  void warn(std::string message, std::string hint = {}) {
    if (!is_glob_) result_.warnings.push_back({std::move(message), {}, std::move(hint)});
  }

  const Spec& spec_;
  Target& target_;
  Barriers& barriers_;
  const Options& options_;
  Resolution& result_;
  bool is_glob_;
  std::set<std::string> foreign_statics_;
};

/// Throws the most telling error if there is none.
std::vector<Candidate> Resolver::usable_sites(const SiteGroup& group) {
  // A marker's arguments are recorded unless others are named.
  const std::vector<Argument> all_of_marker = {
      {.value = {.kind = Term::Kind::special, .span = spec_.point.span, .name = {"params", {}}}}};
  const auto& arguments =
      spec_.arguments.empty() && group.sites[0].marker ? all_of_marker : spec_.arguments;
  std::vector<Candidate> usable;
  std::map<std::string, std::vector<std::string>> dropped;  // The places, by reason.
  std::optional<base::Error> telling;
  Relevance best = Relevance::forbidden_place;
  for (const Site& site : group.sites) {
    const std::optional<std::string> barrier = barriers_.at(site.address);
    try {
      if (barrier)
        fail(spec_.point.span,
             fmt::format("cannot probe {}: {}", target_.describe(site.address), *barrier));
      usable.push_back({&site, values_at(site, arguments, target_,
                                         {options_.check, options_.with_entry_values,
                                          options_.decodes_unasked})});
    } catch (const base::Error& error) {
      dropped[barrier.value_or(error.what())].push_back(target_.describe(site.address));
      const Relevance relevance = barrier ? Relevance::forbidden_place : relevance_of(site);
      if (!telling || relevance > best) telling = error;
      best = std::max(best, relevance);
    }
  }
  if (usable.empty()) {
    if (is_glob_) result_.skipped.push_back({group.name, dropped.begin()->first});
    throw base::Error(*telling);
  }
  for (const auto& [reason, places] : dropped) {
    warn(fmt::format("{} of the {} sites of '{}' left out: {} ({})", places.size(),
                     group.sites.size(), group.name, reason, some_of(places)));
    if (is_glob_)
      result_.skipped.push_back({fmt::format("{} at {}", group.name, some_of(places)), reason});
  }
  if (!arguments.empty() && !group.continuations.empty() && target_.debug_info() != nullptr) {
    warn(fmt::format("'{}' is probed at {}, and not again in {}, where the same calls go on",
                     group.name, base::counted(usable.size(), "site"),
                     some_of(group.continuations)));
  }
  return usable;
}

/// No site is given up for a value that was not named, so such a value goes unless all have it.
void Resolver::keep_shared_values(std::vector<Candidate>& candidates) {
  std::map<std::string, std::string> left_out;
  std::map<std::string, std::size_t> counts;
  for (const Candidate& candidate : candidates) {
    left_out.insert(candidate.values.left_out.begin(), candidate.values.left_out.end());
    for (const SiteValue& value : candidate.values.values) ++counts[value.output.name];
  }
  // Different functions of one name have different variables, and get different events.
  const auto origin = [](const Candidate& each) { return each.site->label; };
  if (std::ranges::count(candidates, origin(candidates[0]), origin) == std::ssize(candidates)) {
    for (const auto& [name, count] : counts) {
      if (count < candidates.size())
        left_out.emplace(name, fmt::format("'{}' is not in scope", name));
    }
  }
  for (Candidate& candidate : candidates) {
    std::erase_if(candidate.values.values, [&](const SiteValue& value) {
      return value.is_optional && left_out.contains(value.output.name);
    });
  }
  for (const auto& [name, reason] : left_out) {
    const std::string where = counts.contains(name)
                                  ? fmt::format(", at {} of {} sites",
                                                candidates.size() - counts[name], candidates.size())
                                  : "";
    warn(fmt::format("left out: {}{}", reason, where),
         where.empty() ? "" : "name it to probe only the sites that have it");
  }
}

/// Some file has a static of almost any short name, such as "state".
void Resolver::warn_of_foreign_statics(const std::vector<Candidate>& candidates) {
  for (const Candidate& candidate : candidates) {
    for (const std::string& name : candidate.values.out_of_scope) {
      if (!foreign_statics_.insert(name).second) continue;
      result_.warnings.push_back(
          {.message = fmt::format(
               "'{}' is not a local at {}, so it means the static variable of that name", name,
               candidate.site->label),
           .hint = "if you meant a local, see 'kprobe vars'"});
    }
  }
}

Plan Resolver::make_plan(const SiteGroup& group, std::span<const Candidate> candidates) const {
  Plan plan{.spec = spec_.span,
            .target = &target_,
            .event = event_name(spec_, group, target_.image()),
            .is_from_glob = is_glob_,
            .is_return = spec_.point.is_return};
  for (const Candidate& candidate : candidates) {
    const Site& site = *candidate.site;
    const auto symbol = target_.symbols().function_at(site.address);
    PlanSite& planned = plan.sites.emplace_back(
        PlanSite{.address = site.address,
                 .semaphore = site.marker ? site.marker->semaphore : 0,
                 .function = site.scopes.empty() ? 0 : site.scopes[0].entry().value_or(0),
                 .label = site.label,
                 .symbol = symbol ? std::string(symbol->name) : ""});
    for (const SiteValue& value : candidate.values.values) planned.outputs.push_back(value.output);
  }
  return plan;
}

void Resolver::add_plans(const SiteGroup& group, std::vector<Candidate> candidates) {
  const std::size_t before = result_.plans.size();
  while (!candidates.empty()) {
    const Candidate model = candidates[0];
    const auto others =
        std::stable_partition(candidates.begin(), candidates.end(),
                              [&](const Candidate& each) { return can_share_event(each, model); });
    result_.plans.push_back(make_plan(group, {candidates.begin(), others}));
    result_.plans.back().is_named = spec_.event && result_.plans.size() == before + 1;
    candidates.erase(candidates.begin(), others);
  }
  if (result_.plans.size() > before + 1) {
    warn(fmt::format("the values differ in type between the sites of '{}', which makes {} events",
                     group.name, result_.plans.size() - before));
  }
}

void Resolver::run(const std::vector<SiteGroup>& groups) {
  const std::size_t before = result_.plans.size();
  std::optional<base::Error> first_error;
  std::vector<Candidate> together;  // A glob with a name makes one event.
  std::set<std::uint64_t> addresses;
  for (const SiteGroup& group : groups) {
    std::vector<Candidate> candidates;
    try {
      candidates = usable_sites(group);
    } catch (const base::Error& error) {
      if (!first_error) first_error = error;
      continue;
    }
    keep_shared_values(candidates);
    warn_of_foreign_statics(candidates);
    for (const base::Diagnostic& note : candidates.front().values.notes)
      warn(note.message, note.hint);
    if (!spec_.event || !is_glob_) {
      add_plans(group, std::move(candidates));
      continue;
    }
    std::ranges::copy_if(candidates, std::back_inserter(together), [&](const Candidate& each) {
      return addresses.insert(each.site->address).second;
    });
  }
  add_plans(groups[0], std::move(together));
  if (result_.plans.size() == before) throw base::Error(*first_error);
}

/// Drops a plan that repeats another, and numbers those that would share a name.
void separate(std::vector<Plan>& plans) {
  std::map<schema::EventName, std::size_t> kept_as;
  std::vector<Plan> kept;
  for (Plan& plan : plans) {
    if (const auto earlier = kept_as.find(plan.event); earlier != kept_as.end()) {
      if (plan.repeats(kept[earlier->second])) continue;
      if (plan.is_named) {
        fail(plan.spec, fmt::format("two probes are named {}", plan.event.text()),
             "give each a name of its own");
      }
      const auto is_taken = [&](const std::string& name) {
        return kept_as.contains({plan.event.group, name});
      };
      plan.event.name = free_name(plan.event.name, schema::kMaxEventName, is_taken);
    }
    kept_as.emplace(plan.event, kept.size());
    kept.push_back(std::move(plan));
  }
  plans = std::move(kept);
}

}  // namespace

bool Plan::repeats(const Plan& other) const {
  const auto is_same = [](const PlanSite& one, const PlanSite& another) {
    return one.address == another.address && one.outputs == another.outputs;
  };
  return target == other.target && is_return == other.is_return &&
         std::ranges::equal(sites, other.sites, is_same);
}

Resolution resolve(const std::vector<Spec>& specs, Targets& targets, const Options& options) {
  Resolution result;
  std::map<const Target*, Barriers> barriers;
  for (const Spec& spec : specs) {
    if (as_tracepoint(spec.point, targets)) {
      fail(spec.point.span, "this is a tracepoint, to which tracefs cannot add values",
           "'ktrace watch' takes this spec, and 'ktrace record -e' the event as it is");
    }
    Target& target = targets.of(spec.point);
    const SiteSearch search{target, result.warnings, options.no_inlines, targets.choice().source,
                            targets.choice().progress};
    const std::vector<SiteGroup> groups = find_sites(spec.point, search);
    Resolver(spec, target, barriers.try_emplace(&target, target).first->second, options, result)
        .run(groups);
  }
  separate(result.plans);
  return result;
}

}  // namespace probe
