#include "tracefs/probes/install.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "base/text.h"
#include "probe/naming.h"
#include "probe/target/barriers.h"
#include "tracefs/editor.h"
#include "tracefs/features.h"
#include "tracefs/probes/change_lock.h"

namespace tracefs {
namespace {

void claim_names(const Tracefs& tracefs, std::vector<Probe>& probes, IfTaken if_taken) {
  std::set<EventName> ours;
  for (const Probe& probe : probes) ours.insert(probe.event());
  // To the kernel, a name that exists means another site for that event.
  const auto exists = [&](const EventName& name) {
    return tracefs.probes().contains(name) || tracefs.id(name);
  };
  for (Probe& probe : probes) {
    const EventName name = probe.event();
    if (!exists(name)) continue;
    if (if_taken == IfTaken::fail) {
      probe::fail(
          probe.spec, fmt::format("the event {} exists already", name.text()),
          fmt::format("remove it with 'kprobe del {}', name this one with NAME=, or take a free "
                      "name with -f",
                      name.text()));
    }
    const auto is_taken = [&](const std::string& each) {
      return ours.contains({name.group, each}) || exists({name.group, each});
    };
    probe.rename({name.group, probe::free_name(name.name, kMaxEventName, is_taken)});
    ours.insert(probe.event());
  }
}

/// Refuses "@+OFFSET" on a kernel that would read the wrong place.
void check_file_offsets(Tracefs& tracefs, const ProbeSet& set) {
  const auto has_file_offset = [](const Probe& probe) {
    return std::ranges::any_of(probe.sites, [](const ProbeSite& site) {
      return std::ranges::any_of(site.definition.arguments, [](const Argument& argument) {
        return argument.fetch.find("@+") != std::string::npos;
      });
    });
  };
  const auto found = std::ranges::find_if(set.probes, has_file_offset);
  if (found == set.probes.end() || reads_file_offsets(tracefs).value_or(true)) return;
  probe::fail(found->spec,
              "this kernel misreads file offsets, by which this probe finds a static variable",
              "read it at the function's entry or at a line, or update the kernel");
}

/// Removes what it has added, unless it was committed.
class Transaction {
 public:
  Transaction(Tracefs& tracefs, const ChangeLock& lock, ProbeSet& set)
      : tracefs_(tracefs), lock_(lock), set_(set) {}

  void add_all();
  /// The events that would not go.
  std::vector<std::string> roll_back();

 private:
  /// The reason if the kernel took none of its sites.
  std::optional<std::string> add(Probe& probe);
  [[nodiscard]] std::string explain(const Refusal& refusal, const Probe& probe,
                                    const ProbeSite& site);

  Tracefs& tracefs_;
  Editor editor_{tracefs_};
  const ChangeLock& lock_;
  ProbeSet& set_;
  std::vector<Definition> added_;  // The first site of each event.
  std::optional<probe::PublishedBarriers> published_;
};

std::string Transaction::explain(const Refusal& refusal, const Probe& probe,
                                 const ProbeSite& site) {
  const bool is_kernel = probe.image.kind != probe::Image::Kind::program;
  if (refusal.code == EILSEQ) return "it is in the middle of an instruction, or at a trap";
  if (refusal.code == EADDRNOTAVAIL) return "several symbols have this name";
  if (refusal.code == EINVAL && is_kernel && !site.symbol.empty()) {
    if (!published_) published_.emplace();
    if (auto reason = published_->at(site.symbol)) return *reason;
  }
  if (refusal.code == ENOENT && is_kernel)
    return "its symbol, or that of a variable, is not in the running kernel, or is freed init text";
  if (refusal.code == EINVAL && is_kernel &&
      (refusal.reason.empty() || refusal.reason.starts_with("Failed to register"))) {
    return "the place is blacklisted, notrace, init text, or an instruction that the kernel "
           "patches";
  }
  return refusal.reason.empty() ? std::strerror(refusal.code) : refusal.reason;
}

std::optional<std::string> Transaction::add(Probe& probe) {
  std::vector<ProbeSite> taken;
  std::vector<probe::Skipped> refused;
  for (const ProbeSite& site : probe.sites) {
    if (lock_.is_interrupted()) probe::fail({}, "interrupted, so nothing was added");
    const auto refusal = editor_.add(site.definition);
    if (!refusal) {
      if (taken.empty()) added_.push_back(site.definition);
      taken.push_back(site);
      continue;
    }
    if (refusal->code == EPERM) {
      probe::fail(probe.spec, "the kernel does not permit probes",
                  "it may be in lockdown: see /sys/kernel/security/lockdown");
    }
    if (refusal->culprit.find('=') != std::string::npos) {
      probe::fail(probe.spec, fmt::format("the kernel refuses the value {}: {}", refusal->culprit,
                                          refusal->reason));
    }
    const int code = refusal->code;
    if (code != EINVAL && code != EILSEQ && code != ENOENT && code != EADDRNOTAVAIL &&
        code != EBUSY) {
      probe::fail(probe.spec, fmt::format("the kernel refuses {}: {}", site.label,
                                          explain(*refusal, probe, site)));
    }
    refused.push_back({site.label + (site.symbol.empty() || site.label.starts_with(site.symbol)
                                         ? ""
                                         : " in " + site.symbol),
                       explain(*refusal, probe, site)});
  }
  if (probe.is_from_glob) std::ranges::copy(refused, std::back_inserter(set_.skipped));
  if (taken.empty())
    return fmt::format("the kernel refuses {}: {}", refused[0].function, refused[0].reason);
  if (!refused.empty() && !probe.is_from_glob) {
    set_.warnings.push_back(
        {.message = fmt::format("the kernel refuses {} of the {} sites of {}, such as {}: {}",
                                refused.size(), probe.sites.size(), probe.event().text(),
                                refused[0].function, refused[0].reason)});
  }
  probe.sites = std::move(taken);
  return std::nullopt;
}

void Transaction::add_all() {
  std::vector<Probe> kept;
  std::vector<base::Diagnostic> from_globs;
  for (Probe& probe : set_.probes) {
    const std::optional<std::string> problem = add(probe);
    if (problem && !probe.is_from_glob) probe::fail(probe.spec, *problem);
    if (problem) from_globs.push_back({*problem, probe.spec, ""});
    if (!problem) kept.push_back(std::move(probe));
  }
  for (const base::Diagnostic& problem : from_globs) {
    if (std::ranges::none_of(
            kept, [&](const Probe& each) { return each.spec.source == problem.span.source; }))
      throw base::Error(problem);
  }
  set_.probes = std::move(kept);
  for (const Probe& probe : set_.probes) {
    Notes notes{.spec = std::string(probe.spec.text()), .values = probe.values};
    for (const ProbeSite& site : probe.sites) notes.places.push_back(place_of(probe, site));
    if (probe.image.kind == probe::Image::Kind::program)
      notes.file = identify_file(probe.image.name);
    const auto listed = tracefs_.probes().find(probe.event());
    if (listed == tracefs_.probes().end())
      probe::fail(probe.spec,
                  fmt::format("another program has just removed {}", probe.event().text()));
    tracefs_.notes().write(listed->second, notes);
  }
  if (lock_.is_interrupted()) probe::fail({}, "interrupted, so nothing was added");
}

std::vector<std::string> Transaction::roll_back() {
  std::vector<std::string> left;
  for (const Definition& site : added_) {
    const auto refusal = editor_.remove(site.kind, site.event);
    if (refusal && refusal->code != ENOENT) left.push_back(site.event.text());
    tracefs_.notes().remove(site.event);
  }
  return left;
}

}  // namespace

void install(Tracefs& tracefs, ProbeSet& set, IfTaken if_taken) {
  for (const Probe& probe : set.probes) tracefs.require(probe.sites.front().definition.kind);
  check_file_offsets(tracefs, set);
  const ChangeLock lock(tracefs);
  claim_names(tracefs, set.probes, if_taken);
  Transaction transaction(tracefs, lock, set);
  try {
    transaction.add_all();
  } catch (const std::exception& error) {
    const std::vector<std::string> left = transaction.roll_back();
    if (left.empty()) throw;
    probe::fail(
        {},
        fmt::format("{}; and {} could not be taken back, as another program uses it already",
                    error.what(), left[0]),
        "remove it with 'kprobe del' once that has ended");
  }
}

std::string place_of(const Probe& probe, const ProbeSite& site) {
  return probe.image.kind == probe::Image::Kind::kernel
             ? site.label
             : fmt::format("{} in {}", site.label, probe.image.name);
}

}  // namespace tracefs
