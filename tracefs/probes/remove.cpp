#include "tracefs/probes/remove.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>

#include "base/suggest.h"
#include "base/text.h"
#include "probe/spec/spec.h"
#include "tracefs/editor.h"
#include "tracefs/probes/change_lock.h"
#include "tracefs/probes/holders.h"

namespace tracefs {
namespace {

using Clock = std::chrono::steady_clock;
using Sites = std::vector<Definition>;

/// The kernel lets go of an event only some grace periods after its recorder has closed it.
constexpr std::chrono::seconds kPatience{2};

Probes choose(const Tracefs& tracefs, const std::vector<EventPattern>& patterns, Removal& removal) {
  Probes chosen;
  for (const EventPattern& pattern : patterns) {
    const bool is_sweeping = pattern.group == "*" && base::is_glob(pattern.name);
    const std::string text =
        pattern.group == "*" ? pattern.name : pattern.group + ':' + pattern.name;
    std::vector<std::string> spared;
    std::vector<std::string> known;
    bool has_matched = false;
    for (const auto& [event, sites] : tracefs.probes()) {
      known.push_back(pattern.group == "*" ? event.name : event.text());
      if (!pattern.matches(event)) continue;
      has_matched = true;
      if (is_sweeping && !tracefs.notes().read(sites)) {
        spared.push_back(event.text());
      } else {
        chosen.emplace(event, sites);
      }
    }
    if (!has_matched && !base::is_glob(text)) {
      const std::string hint = base::did_you_mean(text, known);
      probe::fail({}, fmt::format("there is no probe '{}'", text),
                  hint.empty() ? "'kprobe list' shows them" : hint);
    }
    if (!has_matched)
      removal.warnings.push_back({.message = fmt::format("no probe matches '{}'", text)});
    if (!spared.empty()) {
      removal.warnings.push_back(
          {.message = fmt::format("'{}' spares {} that kprobe did not add, such as {}", text,
                                  base::counted(spared.size(), "probe"), spared[0]),
           .hint = "name their group to remove them"});
    }
  }
  return chosen;
}

/// The kernel has removed all sites but the last before it noticed that the event is in use.
void restore(Tracefs& tracefs, Sites sites, std::optional<Notes> notes) {
  Editor editor(tracefs);
  for (std::size_t index = 0; index + 1 < sites.size(); ++index) (void)editor.add(sites[index]);
  const auto now = tracefs.probes().find(sites[0].event);
  if (!notes || sites.size() == 1 || now == tracefs.probes().end()) return;
  std::rotate(notes->places.begin(), notes->places.end() - 1, notes->places.end());
  tracefs.notes().write(now->second, *notes);
}

base::Diagnostic in_use(const EventName& event, const std::vector<std::string>& holders,
                        bool is_certain) {
  if (holders.empty()) {
    return {.message = fmt::format("{} is in use", event.text()),
            .hint = "a trigger, an event probe, or a process in another PID namespace may hold it"};
  }
  const bool is_file = holders[0].starts_with('/');
  return {.message = fmt::format("{} is in use{} {}", event.text(),
                                 is_file      ? ": it is enabled in"
                                 : is_certain ? " by"
                                              : ", probably by",
                                 fmt::join(holders, is_certain ? " and " : " or ")),
          .hint = is_file ? "write 0 to that file, and try again" : "end that, and try again"};
}

}  // namespace

Removal remove_probes(Tracefs& tracefs, const std::vector<EventPattern>& patterns,
                      bool is_dry_run) {
  Removal removal;
  (void)tracefs.probes();  // Says what is wrong to a user without access.
  const ChangeLock lock(tracefs);
  const Probes chosen = choose(tracefs, patterns, removal);
  Editor editor(tracefs);
  std::optional<Holders> holders;
  auto deadline = Clock::now() + kPatience;
  for (const auto& [event, sites] : chosen) {
    if (lock.is_interrupted()) break;
    if (is_dry_run) {
      removal.removed.push_back(event);
      continue;
    }
    if (!holders && sites.size() > 1) holders.emplace(tracefs);
    if (sites.size() > 1 && !holders->of(event).empty()) {
      removal.failures.push_back(in_use(event, holders->of(event), true));
      continue;
    }
    const auto notes = sites.size() > 1 ? tracefs.notes().read(sites) : std::nullopt;
    auto refusal = editor.remove(sites[0].kind, event);
    if (refusal && refusal->code == EBUSY) holders.emplace(tracefs);
    while (refusal && refusal->code == EBUSY && holders->of(event).empty() &&
           Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      refusal = editor.remove(sites[0].kind, event);
    }
    if (!refusal) {
      tracefs.notes().remove(event);
      removal.removed.push_back(event);
      deadline = Clock::now() + kPatience;
    } else if (refusal->code == EBUSY) {
      restore(tracefs, sites, notes);
      const std::vector<std::string> certain = holders->of(event);
      removal.failures.push_back(
          in_use(event, certain.empty() ? holders->suspects() : certain, !certain.empty()));
    } else {
      removal.failures.push_back({.message = fmt::format("cannot remove {}: {}", event.text(),
                                                         std::strerror(refusal->code))});
    }
  }
  return removal;
}

}  // namespace tracefs
