#include "probe/resolve.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "probe/naming.h"
#include "probe/target/barriers.h"
#include "probe/value/layout.h"
#include "probe/value/site_values.h"

namespace probe {
namespace {

// The kernel's default of twice the CPUs misses returns as soon as a few callers sleep.
constexpr unsigned kMaxActive = 1024;
constexpr unsigned kMaxActiveInGlob = 128;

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

/// Equal for the sites that can share an event.
std::string shape_of(const SiteValues& site) {
  std::string shape;
  for (const auto& [name, recipe, is_optional] : site.values) {
    shape += fmt::format("{}:{}/{}/{} ", name, recipe.type, static_cast<int>(recipe.display),
                         recipe.swapped_bytes);
    for (const schema::Enumerator& each : recipe.enumerators) shape += each.name;
  }
  return shape;
}

/// Turns one spec into probes.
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
  void warn_of_strangers(const std::vector<Candidate>& candidates);
  void add_probes(const SiteGroup& group, std::vector<Candidate> candidates);
  Probe make_probe(const SiteGroup& group, const std::vector<Candidate>& candidates);
  void add_entry_sites(Probe& probe, const std::vector<Candidate>& candidates) const;
  void warn(std::string message, std::string hint = {}) {
    if (!is_glob_) result_.warnings.push_back({std::move(message), {}, std::move(hint)});
  }

  const Spec& spec_;
  Target& target_;
  Barriers& barriers_;
  const Options& options_;
  Resolution& result_;
  bool is_glob_;
  std::set<std::string> strangers_;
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
  int best_rank = -1;
  for (const Site& site : group.sites) {
    const std::optional<std::string> barrier = barriers_.at(site.address);
    try {
      if (barrier)
        fail(spec_.point.span,
             fmt::format("cannot probe {}: {}", target_.describe(site.address), *barrier));
      usable.push_back({&site, values_at(site, arguments, target_, options_.with_entry_values)});
    } catch (const base::Error& error) {
      dropped[barrier.value_or(error.what())].push_back(target_.describe(site.address));
      const int rank = barrier                                                          ? 0
                       : site.owner() == dwarf::Die() || site.owner() != site.scopes[0] ? 1
                                                                                        : 2;
      if (rank > best_rank) telling = error;
      best_rank = std::max(best_rank, rank);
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
    for (const SiteValue& value : candidate.values.values) ++counts[value.name];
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
      return value.is_optional && left_out.contains(value.name);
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
void Resolver::warn_of_strangers(const std::vector<Candidate>& candidates) {
  for (const Candidate& candidate : candidates) {
    for (const std::string& name : candidate.values.out_of_scope) {
      if (!strangers_.insert(name).second) continue;
      result_.warnings.push_back(
          {.message = fmt::format(
               "'{}' is no local that is known at {}, so it means the static variable of that name",
               name, candidate.site->label),
           .hint = "if you meant a local, see 'kprobe vars'"});
    }
  }
}

void Resolver::add_entry_sites(Probe& probe, const std::vector<Candidate>& candidates) const {
  std::set<std::string> registers;
  std::set<std::uint64_t> entries;
  for (const Candidate& candidate : candidates) {
    for (const SiteValue& value : candidate.values.values)
      registers.insert(value.recipe.entry_registers.begin(), value.recipe.entry_registers.end());
    if (!candidate.site->scopes.empty())
      entries.insert(candidate.site->scopes[0].entry().value_or(0));
  }
  if (registers.empty()) return;
  tracefs::Definition definition{.kind = probe.sites[0].definition.kind};
  for (const std::string& each : registers)
    definition.arguments.push_back({entry_field(each), each, "x64"});
  for (const std::uint64_t entry : entries) {
    definition.place = target_.place(entry);
    probe.entry_sites.push_back(definition);
  }
}

Probe Resolver::make_probe(const SiteGroup& group, const std::vector<Candidate>& candidates) {
  std::vector<Column> columns;
  for (std::size_t index = 0; index < candidates[0].values.values.size(); ++index) {
    Column& column = columns.emplace_back(Column{candidates[0].values.values[index].name, {}});
    for (const Candidate& candidate : candidates)
      column.recipes.push_back(candidate.values.values[index].recipe);
    if (std::ranges::any_of(column.recipes, &Recipe::has_window)) {
      warn(fmt::format("'{}' has a variable index, and is known only while that is below {}",
                       column.name, tracefs::kMaxArrayLength));
    }
  }
  const Layout layout = lay_out(columns, candidates.size(), options_.with_guards);
  if (layout.arguments[0].size() > tracefs::kMaxArguments) {
    fail(spec_.span,
         fmt::format("this takes {} fields, and the kernel allows {}", layout.arguments[0].size(),
                     tracefs::kMaxArguments),
         "name fewer values");
  }
  Probe probe{.spec = spec_.span,
              .image = target_.image(),
              .is_named = bool(spec_.event),
              .is_from_glob = is_glob_,
              .values = layout.values};
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const Site& site = *candidates[index].site;
    tracefs::Definition definition{
        .kind = target_.is_program() ? tracefs::ProbeKind::uprobe : tracefs::ProbeKind::kprobe,
        .is_return = spec_.point.is_return,
        .place = target_.place(site.address, site.marker ? site.marker->semaphore : 0),
        .arguments = layout.arguments[index]};
    if (definition.is_return && !target_.is_program()) {
      definition.max_active = options_.max_active != 0 ? options_.max_active
                              : is_glob_               ? kMaxActiveInGlob
                                                       : kMaxActive;
    }
    const auto symbol = target_.symbols().function_at(site.address);
    probe.sites.push_back(
        {definition, site.label, symbol ? std::string(symbol->name) : "", site.address});
  }
  for (const tracefs::Argument& argument : layout.arguments[0]) {
    const bool reads_kernel = argument.fetch.find("@_text") != std::string::npos ||
                              argument.fetch.find("@_stext") != std::string::npos;
    if (target_.is_module() && reads_kernel)
      probe.kernel_build_id = target_.kernel().image().build_id;
  }
  add_entry_sites(probe, candidates);
  tracefs::EventName name = event_name(spec_, group, target_.image());
  if (!options_.group.empty()) name.group = options_.group;
  probe.rename(name);
  for (const ProbeSite& site : probe.sites) {
    if (to_text(site.definition).size() > tracefs::kMaxLine) {
      fail(spec_.span,
           fmt::format("this takes a line of more than the kernel's {} characters",
                       tracefs::kMaxLine),
           "name fewer values");
    }
  }
  return probe;
}

void Resolver::add_probes(const SiteGroup& group, std::vector<Candidate> candidates) {
  const std::size_t before = result_.probes.size();
  while (!candidates.empty()) {
    const std::string shape = shape_of(candidates[0].values);
    const auto others = std::stable_partition(
        candidates.begin(), candidates.end(),
        [&](const Candidate& each) { return shape_of(each.values) == shape; });
    result_.probes.push_back(make_probe(group, {candidates.begin(), others}));
    result_.probes.back().is_named = spec_.event && result_.probes.size() == before + 1;
    candidates.erase(candidates.begin(), others);
  }
  if (result_.probes.size() > before + 1) {
    warn(fmt::format("the values differ in type between the sites of '{}', which makes {} events",
                     group.name, result_.probes.size() - before));
  }
}

void Resolver::run(const std::vector<SiteGroup>& groups) {
  const std::size_t before = result_.probes.size();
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
    warn_of_strangers(candidates);
    if (!spec_.event || !is_glob_) {
      add_probes(group, std::move(candidates));
      continue;
    }
    std::ranges::copy_if(candidates, std::back_inserter(together), [&](const Candidate& each) {
      return addresses.insert(each.site->address).second;
    });
  }
  add_probes(groups[0], std::move(together));
  if (result_.probes.size() == before) throw base::Error(*first_error);
}

/// Drops a probe that repeats another, and numbers those that would share a name.
void separate(std::vector<Probe>& probes) {
  std::map<tracefs::EventName, Probe> seen;
  std::vector<Probe> kept;
  for (Probe& probe : probes) {
    const auto earlier = seen.find(probe.event());
    if (earlier != seen.end()) {
      if (std::ranges::equal(probe.sites, earlier->second.sites, {}, &ProbeSite::definition,
                             &ProbeSite::definition))
        continue;
      if (probe.is_named)
        fail(probe.spec, fmt::format("two probes are named {}", probe.event().text()),
             "give each a name of its own");
      const std::string group = probe.event().group;
      probe.rename({group, free_name(probe.event().name, tracefs::kMaxEventName,
                                     [&](const std::string& name) {
                                       return seen.contains({group, name});
                                     })});
    }
    seen.emplace(probe.event(), probe);
    kept.push_back(std::move(probe));
  }
  probes = std::move(kept);
}

}  // namespace

void Probe::rename(const tracefs::EventName& name) {
  for (ProbeSite& site : sites) site.definition.event = name;
  for (tracefs::Definition& site : entry_sites) {
    site.event = {name.group, to_identifier(name.name + "__entry", tracefs::kMaxEventName)};
  }
}

Resolution resolve(const std::vector<Spec>& specs, Targets& targets, const Options& options) {
  Resolution result;
  std::map<const Target*, Barriers> barriers;
  for (const Spec& spec : specs) {
    Target& target = targets.of(spec.point);
    const SiteSearch search{target, result.warnings, options.no_inlines, targets.choice().source,
                            targets.choice().progress};
    const std::vector<SiteGroup> groups = find_sites(spec.point, search);
    Resolver(spec, target, barriers.try_emplace(&target, target).first->second, options, result)
        .run(groups);
  }
  separate(result.probes);
  return result;
}

}  // namespace probe
