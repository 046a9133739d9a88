#include "why/survey.h"

#include <algorithm>
#include <map>

namespace why {
namespace {

constexpr std::size_t kMaxVertices = 60'000;
constexpr std::size_t kMaxSlots = 2'000'000;  // Of all their states. One takes 80 bytes.
// With so many states at one step, later ones forget some of their constants.
constexpr std::size_t kStatesWithAllRegisters = 4;
constexpr std::size_t kStatesWithAllSlots = 12;

class Surveyor {
 public:
  Surveyor(const Code& code, const Evidence& evidence) : code_(code), evidence_(evidence) {}

  Survey run(const Goal& goal);

 private:
  [[nodiscard]] bool is_probed(const Node& node) const {
    return node.is_probed && !evidence_.is_blind;
  }
  [[nodiscard]] const Clue* clue_for(Step step, bool is_return) const;
  [[nodiscard]] std::vector<bool> silent_ways_to(Place goal) const;
  [[nodiscard]] bool may_reach_next_clue(Step step);
  [[nodiscard]] std::vector<Survey::Edge> sides_of(const Node& node, const State& state,
                                                   const Clue* hit) const;
  [[nodiscard]] bool pass(Step& step, State& state, Survey::Edge& edge) const;
  void follow(Survey::Edge edge, Step step, State state);
  void leave(Survey::Edge edge, Step step, State state);
  void arrive(Survey::Edge edge, Step step, State state);
  void expand(std::size_t index);

  const Code& code_;
  const Evidence& evidence_;
  Survey survey_;
  std::map<Step, std::map<std::uint64_t, std::size_t>> known_;  // Vertices, by their state's hash.
  std::map<Place, std::vector<bool>> silent_ways_;
  std::size_t slots_ = 0;
};

/// The next clue, if it is of this step.
const Clue* Surveyor::clue_for(Step step, bool is_return) const {
  if (step.clues >= evidence_.clues.size()) return nullptr;
  const Clue& clue = evidence_.clues[step.clues];
  return clue.place == step.place && clue.is_return == is_return ? &clue : nullptr;
}

/// For each place, whether some way leads from it to `goal` that leaves no clue.
std::vector<bool> Surveyor::silent_ways_to(Place goal) const {
  std::multimap<Place, Place> faulting;  // By their fixups.
  for (Place place = 0; place < code_.nodes.size(); ++place) {
    if (code_.nodes[place].after_fault) faulting.emplace(*code_.nodes[place].after_fault, place);
  }
  std::vector<bool> leads(code_.nodes.size());
  leads[goal] = true;
  for (std::vector<Place> pending = {goal}; !pending.empty();) {
    const Place place = pending.back();
    pending.pop_back();
    std::vector<Place> earlier = code_.nodes[place].previous;
    for (auto [each, end] = faulting.equal_range(place); each != end; ++each)
      earlier.push_back(each->second);
    for (const Place each : earlier) {
      const Node& node = code_.nodes[each];
      const bool is_watched =
          node.flow == arch::Flow::call && node.is_watched && !evidence_.is_blind;
      if (leads[each] || is_watched || is_probed(node)) continue;
      leads[each] = true;
      pending.push_back(each);
    }
  }
  return leads;
}

/// Without this test, each turn of a loop would try anew all the code that follows the loop.
bool Surveyor::may_reach_next_clue(Step step) {
  if (step.clues >= evidence_.clues.size()) return true;
  const Place goal = evidence_.clues[step.clues].place;
  const auto [known, is_new] = silent_ways_.try_emplace(goal);
  if (is_new) known->second = silent_ways_to(goal);
  return known->second[step.place];
}

std::vector<Survey::Edge> Surveyor::sides_of(const Node& node, const State& state,
                                             const Clue* hit) const {
  std::vector<Survey::Edge> sides;
  if (node.condition) {
    const std::optional<bool> known =
        hit != nullptr ? code_.held(node, hit->value) : state.holds(node);
    for (const bool holds : {false, true}) {
      if (known.value_or(holds) != holds) continue;
      const std::size_t side = holds && node.flow == arch::Flow::branch ? 1 : 0;
      if (side < node.next.size()) sides.push_back({.side = node.next[side], .holds = holds});
      if (side >= node.next.size() && node.can_leave) sides.push_back({.holds = holds});
    }
    return sides;
  }
  if (hit != nullptr && node.flow == arch::Flow::jump)
    return {{.side = code_.place_of(hit->value)}};
  for (const Place next : node.next) sides.push_back({.side = next});
  if (node.can_leave && (!node.is_computed_jump() || state.is_frame_gone())) sides.emplace_back();
  if (node.after_fault) sides.push_back({.side = node.after_fault, .is_fault = true});
  return sides;
}

/// Runs one node. False if the evidence says that it did not run.
bool Surveyor::pass(Step& step, State& state, Survey::Edge& edge) const {
  const Node& node = code_.nodes[step.place];
  if (node.flow != arch::Flow::call) {
    state.run(node, step, edge.holds);
    return true;
  }
  const Clue* returned = clue_for(step, true);
  if (returned == nullptr && node.is_watched && !evidence_.is_blind) return false;
  edge.calls.push_back(step);
  state.run(node, step, false, returned != nullptr ? std::optional(returned->value) : std::nullopt);
  if (returned != nullptr) ++step.clues;
  return true;
}

void Surveyor::arrive(Survey::Edge edge, Step step, State state) {
  if (!may_reach_next_clue(step)) return;
  const Node& node = code_.nodes[step.place];
  std::map<std::uint64_t, std::size_t>& states = known_[step];
  if (states.size() >= kStatesWithAllRegisters && !states.contains(state.hash(node))) {
    state.stop_counting();
    state.forget_registers(node);
    if (states.size() >= kStatesWithAllSlots) state.forget_slots();
  }
  const auto [known, is_new] = states.try_emplace(state.hash(node), survey_.vertices.size());
  if (is_new)
    slots_ +=
        survey_.vertices.emplace_back(Survey::Vertex{step, std::move(state)}).state.slot_count();
  survey_.vertices[known->second].arrivals.push_back(survey_.edges.size());
  survey_.edges.push_back(std::move(edge));
}

/// Along straight code, to the next fork.
void Surveyor::follow(Survey::Edge edge, Step step, State state) {
  for (std::size_t length = 0; length < code_.nodes.size(); ++length) {
    const Node& node = code_.nodes[step.place];
    if (is_probed(node) && clue_for(step, false) == nullptr) return;
    if (is_probed(node) || node.condition || node.can_leave || node.after_fault ||
        node.next.size() > 1) {
      return arrive(std::move(edge), step, std::move(state));
    }
    if (node.next.empty() || !pass(step, state, edge)) return;
    step.place = node.next[0];
  }
}

void Surveyor::leave(Survey::Edge edge, Step step, State state) {
  if (step.clues < evidence_.clues.size()) return;
  if (evidence_.exits && std::ranges::count(*evidence_.exits, step.place) == 0) return;
  if (!code_.nodes[step.place].is_return()) {
    edge.calls.push_back(step);
    state.leave_by_jump(code_.nodes[step.place], step);
  }
  survey_.ends.push_back(survey_.vertices.size());
  survey_.vertices.push_back({step, std::move(state), {survey_.edges.size()}});
  survey_.edges.push_back(std::move(edge));
}

void Surveyor::expand(std::size_t index) {
  const Survey::Vertex& vertex = survey_.vertices[index];
  const Node& node = code_.nodes[vertex.step.place];
  const Clue* hit = is_probed(node) ? clue_for(vertex.step, false) : nullptr;
  for (Survey::Edge& edge : sides_of(node, vertex.state, hit)) {
    edge.from = index;
    Step step = vertex.step;
    State state = vertex.state;
    // A call's step counts its own probe's hit, so that its return is the next clue.
    if (hit != nullptr && node.calls()) ++step.clues;
    if (node.condition) state.assume(node, edge.holds);
    if (!edge.side) {
      leave(std::move(edge), step, std::move(state));
      continue;
    }
    if (edge.is_fault) state.fault(step);
    if (!edge.is_fault && !pass(step, state, edge)) continue;
    if (hit != nullptr && !node.calls()) ++step.clues;
    step.place = *edge.side;
    follow(std::move(edge), step, std::move(state));
  }
}

Survey Surveyor::run(const Goal& goal) {
  const State first(code_, goal);
  survey_.vertices.push_back({{code_.entry}, first});
  follow({.side = code_.entry}, {code_.entry}, first);
  for (std::size_t index = 1; index < survey_.vertices.size() && !survey_.is_cut; ++index) {
    if (!std::ranges::binary_search(survey_.ends, index)) expand(index);
    survey_.is_cut = survey_.vertices.size() > kMaxVertices || slots_ > kMaxSlots;
  }
  return std::move(survey_);
}

}  // namespace

Survey survey(const Code& code, const Evidence& evidence, const Goal& goal) {
  return Surveyor(code, evidence).run(goal);
}

}  // namespace why
