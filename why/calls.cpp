#include "why/calls.h"

namespace why {

unsigned depth_of(const Call& call) {
  unsigned depth = 0;
  for (const Call* caller = call.caller; caller != nullptr; caller = caller->caller) ++depth;
  return depth;
}

const Call* callee_after(const Call& call, Step step) {
  if (step.clues >= call.sources.size())
    return call.function->code.nodes[step.place].can_leave ? nullptr : call.tail;
  const bool is_that_call = call.evidence.clues[step.clues].place == step.place;
  return is_that_call ? nullptr : call.sources[step.clues].callee;
}

std::size_t order_after(const Call& call, Step step) {
  return step.clues < call.sources.size() ? call.sources[step.clues].order : call.end - 1;
}

Moment moment_of(const Call& call, Step step) {
  // A callee is a clue by its return, which comes after all the hits within it.
  const Call* next = callee_after(call, step);
  return {next != nullptr ? next->begin : order_after(call, step), depth_of(call)};
}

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
