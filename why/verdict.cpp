#include "why/verdict.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_set>

#include "trace/model/hash.h"
#include "why/shared_exit.h"
#include "why/state.h"

namespace why {
namespace {

using Origin = Word::Origin;
using Reason = Verdict::Reason;

constexpr std::size_t kMaxForks = 512;          // Branches that are remembered from a route's end.
constexpr std::size_t kMaxVisits = 100'000;     // Instructions in one exploration.
constexpr std::int64_t kElsewhere = INT64_MAX;  // The step of all that is not on the route.

/// Branches that are taken to go the way they went, and where to.
using Pins = std::map<Place, Place>;

bool equals(const Word& word, Failure failure) {
  if (!word.is_constant()) return false;
  if (failure.size == 4) return static_cast<std::int32_t>(word.bits) == failure.value;
  return static_cast<std::int64_t>(word.bits) == failure.value;
}

/// Calls `leave(result)` for each way from `start` to an exit, until it returns false. False if
/// there were too many ways. Faults and traps are left out: they are no alternative that the code
/// offers.
template <typename Leave>
bool explore(const Code& code, Place start, State first, const Pins& pins, const Leave& leave) {
  first.stop_counting();
  std::deque<std::pair<Place, State>> pending = {{start, std::move(first)}};
  std::unordered_set<std::uint64_t> seen;
  for (std::size_t visits = 0; !pending.empty(); pending.pop_front()) {
    auto& [place, state] = pending.front();
    for (bool goes_on = true; goes_on;) {
      const Node& node = code.nodes[place];
      if (++visits > kMaxVisits) return false;
      if (node.flow == arch::Flow::trap) break;
      const bool transfers = node.flow == arch::Flow::jump || node.flow == arch::Flow::branch;
      if (transfers && !seen.insert(trace::model::mix(state.hash(), place)).second) break;
      if (const auto pin = pins.find(place); pin != pins.end()) {
        place = pin->second;
        continue;
      }
      const std::optional<bool> holds = state.holds(node);
      if (node.kind == Node::Kind::conditional_move && !holds) {
        if (node.next.empty()) break;
        pending.emplace_back(node.next[0], state)
            .second.run(node, kElsewhere, x86::flags_where(*node.condition, true));
        state.run(node, kElsewhere, x86::flags_where(*node.condition, false));
      } else {
        state.run(node, kElsewhere);
      }
      const bool is_settled = holds && node.flow == arch::Flow::branch;
      if (node.can_leave && holds != false &&
          !leave(node.is_return() || node.keeps_result ? state.result() : Word())) {
        return true;
      }
      const std::size_t chosen = is_settled && *holds ? 1 : 0;
      for (std::size_t other = 1; !is_settled && other < node.next.size(); ++other) {
        pending.emplace_back(node.next[other], state);
      }
      goes_on = chosen < node.next.size();
      if (goes_on) place = node.next[chosen];
    }
  }
  return true;
}

/// What the other sides of a branch lead to.
struct Prospect {
  bool same = false;  // The error that the call did return.
  bool other_error = false;
  bool anything = false;  // A success, or a result that is not known.
  bool is_complete = true;

  void add(const Code& code, Place start, const State& state, Failure failure,
           const Pins& pins = {}) {
    if (anything) return;
    const auto note = [&](const Word& result) {
      if (equals(result, failure)) {
        same = true;
      } else if (result.is_error()) {
        other_error = true;
      } else {
        anything = true;
      }
      return !anything;
    };
    if (!explore(code, start, state, pins, note)) is_complete = false;
  }
};

struct Fork {
  std::size_t step = 0;
  State state;
};

bool took_fault(const Code& code, const Route& route, std::size_t step) {
  return step + 1 < route.size() &&
         code.nodes[route[step].place].after_fault == route[step + 1].place;
}

Prospect prospect_of(const Code& code, const Route& route, const Fork& fork, Failure failure,
                     const Pins& pins) {
  const Node& node = code.nodes[route[fork.step].place];
  const bool left_here = fork.step + 1 == route.size();
  Prospect prospect{.anything = node.can_leave && !left_here && !node.is_return()};
  for (const Place next : node.next) {
    if (left_here || next != route[fork.step + 1].place)
      prospect.add(code, next, fork.state, failure, pins);
  }
  return prospect;
}

/// The last branch whose other side could have ended otherwise.
///
/// Two kinds are passed over, as they are cleanup: a branch in an exit that successes share, and
/// one whose other side returns this same error too, unless it meets with another.
///
/// Going back from the end of the route, each fork is asked what its other sides lead to:
///
///     if (a) return 0;            anything: the search ends. It decided, unless a later one did
///     err = b ? -EPERM : -EIO;    only another error: it decided, and the one above is `doomed`
///     if (c) unlock();            only the same error: passed over
Verdict find_deciding_branch(const Code& code, const Route& route, const std::deque<Fork>& forks,
                             Failure failure, std::size_t literal) {
  Verdict verdict{Reason::always, literal};
  bool is_decided = false;
  Pins pins;
  for (auto fork = forks.rbegin(); fork != forks.rend(); ++fork) {
    const Place place = route[fork->step].place;
    const Prospect prospect = prospect_of(code, route, *fork, failure, pins);
    if ((prospect.anything || prospect.other_error) && fork->step > literal &&
        fork->step + 1 < route.size() &&
        is_in_shared_exit(code, place, route[literal].place,
                          fork->state.holders_of(static_cast<std::int64_t>(literal)))) {
      pins.emplace(place, route[fork->step + 1].place);
      continue;
    }
    if (is_decided) {
      if (prospect.anything) verdict.doomed = fork->step;
    } else if (prospect.anything ||
               (prospect.other_error && (!prospect.same || verdict.reason == Reason::always))) {
      verdict.reason = took_fault(code, route, fork->step) ? Reason::fault : Reason::condition;
      verdict.step = fork->step;
      is_decided = prospect.anything || !prospect.same;
    }
    if (prospect.anything) return verdict;
    if (!prospect.is_complete && !is_decided) verdict.doubts.push_back(fork->step);
  }
  if (forks.size() == kMaxForks && !is_decided) verdict.doubts.push_back(forks.front().step);
  return verdict;
}

}  // namespace

std::optional<Verdict> judge(const Code& code, const Route& route,
                             const std::vector<NodeHit>& node_hits, Failure failure) {
  const auto flags_at = [&](std::size_t step) {
    const Step& at = route[step];
    return code.nodes[at.place].is_probed ? std::optional(node_hits[at.node_hits - 1].value)
                                          : std::nullopt;
  };
  State state;
  std::deque<Fork> forks;
  for (std::size_t step = 0; step < route.size(); ++step) {
    const Node& node = code.nodes[route[step].place];
    const bool is_fork = node.next.size() + (node.can_leave ? 1 : 0) > 1 && !state.holds(node);
    if (is_fork || took_fault(code, route, step)) forks.push_back({step, state});
    if (forks.size() > kMaxForks) forks.pop_front();
    state.run(node, static_cast<std::int64_t>(step), flags_at(step));
  }
  if (!code.nodes[route.back().place].is_return()) return Verdict{Reason::callee, route.size() - 1};

  const Word& result = state.result();
  if (result.is_constant() && !equals(result, failure)) return std::nullopt;
  const auto step = static_cast<std::size_t>(std::max<std::int64_t>(result.step, 0));
  switch (result.origin) {
    case Origin::literal:
      return find_deciding_branch(code, route, forks, failure, step);
    case Origin::result:
      return Verdict{Reason::callee, step};
    case Origin::stored:
      return Verdict{Reason::stored, step};
    case Origin::chosen:
      return Verdict{Reason::condition, step};
    case Origin::argument:
      return Verdict{.reason = Reason::argument,
                     .argument = static_cast<unsigned>(-1 - result.step)};
    default:
      break;
  }
  const auto test = std::ranges::find_if(forks, [&](const Fork& fork) {
    return code.nodes[route[fork.step].place].condition && fork.state.tests(result.step);
  });
  return test != forks.end() ? Verdict{Reason::condition, test->step}
                             : Verdict{Reason::computed, step};
}

bool may_pass_on(const Code& code, Place place, Failure failure) {
  const Node& node = code.nodes[place];
  if (!node.calls() || node.keeps_result) return false;
  if (node.flow != arch::Flow::call) return true;
  if (node.next.empty()) return false;
  constexpr std::int64_t kThisCall = 0;
  State state = State::amid_frame();
  state.set_result(
      {Word::Kind::constant, Origin::result, static_cast<std::uint64_t>(failure.value), kThisCall});
  bool found = false;
  const bool is_complete = explore(code, node.next[0], state, {}, [&](const Word& result) {
    found = result.origin == Origin::result && result.step == kThisCall;
    return !found;
  });
  return found || !is_complete;
}

std::vector<Place> suspects(const Code& code, Failure failure) {
  // A constant is often set before the branch that returns it, so each gets a run-up.
  constexpr Place kRunUp = 64;
  std::vector<Place> places;
  for (Place place = 0; place < code.nodes.size(); ++place) {
    const Node& node = code.nodes[place];
    if (may_pass_on(code, place, failure)) places.push_back(place);
    if (node.next.size() != 2) continue;
    Place first = place;
    while (first > 0 && place - first < kRunUp && code.nodes[first - 1].falls_through()) --first;
    State state = State::amid_frame();
    for (Place before = first; before < place; ++before) state.run(code.nodes[before], kElsewhere);
    int certain_sides = 0;
    for (const Place next : node.next) {
      Prospect prospect;
      prospect.add(code, next, state, failure);
      certain_sides += prospect.same && !prospect.anything && !prospect.other_error ? 1 : 0;
    }
    if (certain_sides == 1) places.push_back(place);
  }
  return places;
}

}  // namespace why
