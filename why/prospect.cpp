#include "why/prospect.h"

#include <deque>
#include <unordered_set>

#include "trace/model/hash.h"

namespace why {
namespace {

constexpr std::size_t kMaxVisits = 100'000;  // Instructions in one exploration.
constexpr Step kElsewhere{UINT32_MAX, 0};    // The step of all that the call did not run.

/// Calls `leave(state)` for each way from `start` to an exit, until it returns false, and counts
/// the instructions in `visits`. False if there were too many ways. Faults and traps are left out:
/// they are no alternative that the code offers.
template <typename Leave>
bool explore(const Code& code, Place start, State first, const Pins& pins, std::size_t& visits,
             const Leave& leave) {
  const std::size_t most_visits = visits + kMaxVisits;
  first.stop_counting();
  std::deque<std::pair<Place, State>> pending = {{start, std::move(first)}};
  std::unordered_set<std::uint64_t> seen;
  for (; !pending.empty(); pending.pop_front()) {
    auto& [place, state] = pending.front();
    for (bool goes_on = true; goes_on;) {
      const Node& node = code.nodes[place];
      if (++visits > most_visits) return false;
      if (node.flow == arch::Flow::trap) break;
      const bool transfers = node.flow == arch::Flow::jump || node.flow == arch::Flow::branch;
      if (transfers && !seen.insert(trace::model::mix(state.hash(node), place)).second) break;
      if (const auto pin = pins.find(place); pin != pins.end()) {
        place = pin->second;
        continue;
      }
      const std::optional<bool> holds = state.holds(node);
      if (node.condition && !transfers && !holds && !node.next.empty())
        pending.emplace_back(node.next[0], state).second.run(node, kElsewhere, true);
      state.run(node, kElsewhere, holds.value_or(false));
      if (node.can_leave && holds != false &&
          (!node.is_computed_jump() || node.next.empty() || state.is_frame_gone())) {
        State ending = state;
        if (!node.is_return() && !node.keeps_result) ending.leave_by_jump(node, kElsewhere);
        if (!leave(ending)) return true;
      }
      const bool is_settled = holds && node.flow == arch::Flow::branch;
      const std::size_t chosen = is_settled && *holds ? 1 : 0;
      for (std::size_t other = 1; !is_settled && other < node.next.size(); ++other)
        pending.emplace_back(node.next[other], state);
      goes_on = chosen < node.next.size();
      if (goes_on) place = node.next[chosen];
    }
  }
  return true;
}

/// A function may store an errno first, and then say by its result whether that is to count.
bool stores_alike(const State& other, const Goal& goal, const State& ending) {
  if (!other.stored()) return false;
  const std::optional<Failure>& result = goal.store->result;
  if (!result || ending.result().origin != Word::Origin::literal) return true;
  return other.result().is_constant() && result->is_in(other.result().bits);
}

}  // namespace

void Prospect::add(const Code& code, Place start, const State& state, const Goal& goal,
                   const State& ending, const Pins& pins) {
  if (anything) return;
  const Goal wanted =
      goal.failure ? goal : Goal{Failure{static_cast<std::int64_t>(ending.result().bits), 4}};
  const bool is_about_error = goal.store || ending.result().is_error();
  const auto note = [&](const State& other) {
    if (goal.store ? stores_alike(other, goal, ending) : wanted.is_met_by(other.result())) {
      same = true;
    } else if (!goal.store && is_about_error && other.result().is_error()) {
      other_error = true;
    } else {
      anything = true;
    }
    return !anything;
  };
  State first = state;
  first.forget_observed();
  if (!explore(code, start, std::move(first), pins, visits, note)) is_complete = false;
}

bool may_pass_on(const Code& code, Place place, std::int64_t value) {
  const Node& node = code.nodes[place];
  if (!node.calls() || node.keeps_result) return false;
  if (node.flow != arch::Flow::call) return true;
  if (node.next.empty()) return false;
  const Word returned{.kind = Word::Kind::constant,
                      .origin = Word::Origin::result,
                      .bits = static_cast<std::uint64_t>(value),
                      .step = {place}};
  const Goal goal{Failure{value, 4}};
  State state(code, goal);
  state.skip_prologue();
  state.set_result(returned);
  bool found = false;
  std::size_t visits = 0;
  const bool is_complete = explore(code, node.next[0], state, {}, visits, [&](const State& ending) {
    found = ending.result().is_copy_of(returned);
    return !found;
  });
  return found || !is_complete;
}

}  // namespace why
