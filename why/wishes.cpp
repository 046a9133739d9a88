#include "why/wishes.h"

#include <algorithm>
#include <deque>

#include "bpf/features.h"
#include "why/prospect.h"
#include "why/variables.h"

namespace why {
namespace {

using Reason = Verdict::Reason;
using Symbol = KernelCode::Symbol;

/// Without kprobe_multi, each takes the kernel a while to add and to remove.
constexpr std::size_t kMaxNewFunctions = 48;
constexpr std::size_t kMaxBreakpoints = 4;
/// With so few candidates, each reads its variables at once, which saves the last run.
constexpr std::size_t kFewCandidates = 8;

}  // namespace

void Wishes::clear() {
  watched_.clear();
  points_.clear();
  added_ = breakpoints_ = news_ = 0;
}

/// Returns whether no run has had it. Being no news, it does not by itself call for another run.
bool Wishes::keep_watching(const Symbol& function) {
  if (!can_watch(kernel_, functions_, function)) return false;
  watched_.insert(function.address);
  return ever_watched_.insert(function.address).second;
}

void Wishes::watch(const Symbol& function) {
  if (!keep_watching(function)) return;
  ++added_;
  ++news_;
}

void Wishes::watch_module(std::string_view name) {
  if (!KernelCode::can_sweep()) return;
  for (const auto& [address, site] : kernel_.sweepable()) {
    const Symbol& function = *kernel_.symbol_at(address);
    if (function.module == name) keep_watching(function);
  }
}

void Wishes::watch_sources(const Symbol& function, std::int64_t value) {
  watch(function);
  std::set<const Symbol*> seen = {&function};
  for (std::deque<const Symbol*> pending = {&function}; !pending.empty(); pending.pop_front()) {
    FollowedFunction* caller = code_of(kernel_, functions_, *pending.front());
    for (Place place = 0; caller != nullptr && place < caller->code.nodes.size(); ++place) {
      if (added_ >= kMaxNewFunctions || seen.size() >= 2 * kMaxNewFunctions) return;
      const Node& node = caller->code.nodes[place];
      if (!may_pass_on(caller->code, place, value)) continue;
      if (node.callee_register && !needs_breakpoints(*caller)) probe(*caller, place);
      const Symbol* callee = kernel_.callee_of(*caller, node);
      if (callee == nullptr || !seen.insert(callee).second) continue;
      watch(*callee);
      pending.push_back(callee);
    }
  }
}

bool Wishes::needs_breakpoints(const FollowedFunction& function) {
  return functions_.barriers(*function.target).lacks_only_ftrace_site(function.address);
}

/// With the error's name as `word`, it reads the variables too.
void Wishes::probe(FollowedFunction& function, Place place, std::string_view word) {
  const Node& node = function.code.nodes[place];
  const Key key{&function, place};
  if (!node.wants_probe()) return;
  if (!points_.contains(key)) {
    const bool is_breakpoint = needs_breakpoints(function);
    const bool has_room = is_breakpoint ? breakpoints_ < kMaxBreakpoints && bpf::has_breakpoints()
                                        : !functions_.barriers(*function.target).at(node.address);
    if (!has_room || points_.size() >= max_probes_) return;
    points_[key] = {&function, place, node.address, {}, is_breakpoint};
    if (is_breakpoint) ++breakpoints_;
    if (ever_probed_.insert(key).second) ++news_;
  }
  ProbePoint& point = points_[key];
  if (word.empty() || !node.condition || !point.variables.empty()) return;
  point.variables = plan_variables(function, place, word, {});
  if (!point.variables.empty() && ever_read_.insert(key).second) ++news_;
}

/// `places` are in the order in which they run. Breakpoints are spread evenly over them: one that
/// is passed clears all before it, and one that is not reached clears all after it.
void Wishes::probe_some(FollowedFunction& function,
                        std::vector<std::pair<Place, std::string_view>> places) {
  std::erase_if(places,
                [&](const auto& each) { return !function.code.nodes[each.first].wants_probe(); });
  const std::size_t room = kMaxBreakpoints - breakpoints_;
  if (needs_breakpoints(function) && places.size() > room) {
    std::erase_if(places, [&](const auto& each) {
      return ever_probed_.contains({&function, each.first});
    });
    std::vector<std::pair<Place, std::string_view>> spread;
    for (std::size_t index = 1; places.size() > room && index <= room; ++index)
      spread.push_back(places[index * places.size() / (room + 1)]);
    if (places.size() > room) places = std::move(spread);
  }
  for (const auto& [place, word] : places) probe(function, place, word);
}

/// Where the store of an errno is to be looked for, if not all functions can be watched: two calls
/// deep from the reader's caller.
void Wishes::watch_around(ReturnedCalls& calls, const Call& reader) {
  Call* from = reader.caller;
  if (from == nullptr || KernelCode::can_sweep()) return;
  calls.open(*from);
  std::vector<const FollowedFunction*> level = {from->function, reader.function};
  for (int depth = 0; depth < 2; ++depth) {
    for (const FollowedFunction* caller : std::exchange(level, {})) {
      if (caller == nullptr) continue;
      for (const Node& node : caller->code.nodes) {
        const Symbol* callee = kernel_.callee_of(*caller, node);
        const FollowedFunction* code =
            callee != nullptr ? code_of(kernel_, functions_, *callee) : nullptr;
        if (code == nullptr || !code->result.can_hold_errno() || added_ >= kMaxNewFunctions)
          continue;
        watch(*callee);
        level.push_back(code);
      }
    }
  }
}

/// The direct ones at once, and those behind pointers once a run has shown which they are.
void Wishes::watch_callees(const ReturnedCalls& calls, const Call& call) {
  const std::vector<Node>& nodes = call.function->code.nodes;
  for (Place place = 0; place < nodes.size() && added_ < kMaxNewFunctions; ++place) {
    if (nodes[place].calls_through_pointer()) probe(*call.function, place);
    if (const Symbol* callee = kernel_.callee_of(*call.function, nodes[place])) watch(*callee);
  }
  for (const Call::Event& event : call.sources) {
    const Hit& hit = calls.trail().hits[event.order];
    if (event.callee != nullptr || !nodes[*hit.point->place].calls_through_pointer()) continue;
    if (const Symbol* callee = kernel_.symbol_at(hit.value)) watch(*callee);
  }
}

/// That a callee has not run is evidence too, without which a long call has too many ways. It costs
/// next to nothing where one link takes many functions.
void Wishes::keep_watching_callees(const std::vector<Lead>& leads) {
  if (!KernelCode::can_sweep()) return;
  std::set<const FollowedFunction*> callers;
  for (const Lead& lead : leads) {
    for (const Lead::Link& link : lead.links) callers.insert(link.call->function);
  }
  for (const FollowedFunction* caller : callers) {
    for (const Node& node : caller->code.nodes) {
      if (const Symbol* callee = kernel_.callee_of(*caller, node)) keep_watching(*callee);
    }
  }
}

void Wishes::take_further(ReturnedCalls& calls, const Lead::Link& link) {
  const Verdict& verdict = link.verdict;
  if (link.is_default() && !calls.are_all_known()) watch_callees(calls, *link.call);
  if (verdict.reason == Reason::loaded || verdict.reason == Reason::stored)
    watch_around(calls, *link.call);
  if (verdict.reason != Reason::callee && verdict.reason != Reason::stored) return;
  if (const Symbol* callee = calls.target_of(*link.call, verdict.step)) {
    watch_sources(*callee, link.failure.value);
  } else {
    probe(*link.call->function, verdict.step.place);
  }
}

void Wishes::pursue(ReturnedCalls& calls, const std::vector<Lead>& leads) {
  const std::size_t news = news_;
  for (const Call& call : calls.all()) {
    const Symbol* function = kernel_.symbol_at(call.address);  // Its module may have gone.
    if (function != nullptr && call.is_seen && call.end <= calls.root().end)
      keep_watching(*function);
  }
  keep_watching_callees(leads);

  std::map<FollowedFunction*, std::vector<std::pair<Place, std::string_view>>> candidates;
  for (const Lead& lead : leads) {
    if (lead.links.empty()) continue;
    const Lead::Link& last = lead.links.back();
    auto& own = candidates[last.call->function];
    const std::pair candidate{last.verdict.step.place, last.failure.name};
    if (last.verdict.reason == Reason::condition && std::ranges::count(own, candidate) == 0)
      own.push_back(candidate);
  }
  const bool is_one = leads.size() == 1;
  for (auto& [function, places] : candidates) {
    for (auto& [place, word] : places) {
      if (leads.size() > kFewCandidates) word = "";
    }
    probe_some(*function, places);
    // A probe on the one line that is left adds only its variables.
    if (is_one && !places.empty() && points_.contains({function, places[0].first}) &&
        points_[{function, places[0].first}].variables.empty()) {
      news_ = news;
    }
  }
  for (const Lead& lead : leads) {
    if (lead.links.empty()) continue;
    take_further(calls, lead.links.back());
    // Without its probe, the target of an indirect call that is not watched would be lost again.
    for (const Lead::Link& link : lead.links) {
      if (link.verdict.reason == Reason::callee &&
          calls.hit_at(*link.call, link.verdict.step) != nullptr)
        probe(*link.call->function, link.verdict.step.place);
    }
  }
  if (is_one) return;

  // The forks on the way are many, so they wait until the candidates' own branches have not done.
  const auto is_told_by_branch = [](const Lead& lead) {
    return lead.links.empty() || lead.links.back().verdict.reason == Reason::condition ||
           lead.links.back().verdict.reason == Reason::callee;
  };
  if (news_ > news &&
      (std::ranges::all_of(leads, is_told_by_branch) || leads.size() > kFewCandidates))
    return;
  for (const Lead& lead : leads) {
    for (const Lead::Link& link : lead.links) {
      std::vector<std::pair<Place, std::string_view>> forks;
      for (const Place place : link.open_forks) forks.emplace_back(place, "");
      probe_some(*link.call->function, std::move(forks));
    }
  }
}

void Wishes::add_points_to(Probes& probes) const {
  for (const auto& [key, point] : points_) probes.add(point);
}

}  // namespace why
