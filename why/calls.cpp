#include "why/calls.h"

namespace why {

const Hit* Calls::hit_at(const Call& call, Step step) const {
  const Node& node = call.function->code.nodes[step.place];
  if (!node.is_probed || call.evidence.is_blind) return nullptr;
  // The step of a call comes after its hit.
  for (const std::uint32_t index : {step.clues - (node.calls() ? 1 : 0), step.clues}) {
    if (index >= call.sources.size()) continue;
    const Clue& clue = call.evidence.clues[index];
    if (clue.place == step.place && !clue.is_return) return &trail_.hits[call.sources[index].order];
  }
  return nullptr;
}

void Calls::add_node_clue(Call& call, std::size_t order) const {
  const Hit& hit = trail_.hits[order];
  if (hit.point->function != call.function) return;
  const Place place = *hit.point->place;
  const bool is_target = !call.function->code.nodes[place].condition;
  call.evidence.clues.push_back({place, is_target ? hit.value - hit.slide() : hit.value});
  call.sources.push_back({order});
}

}  // namespace why
