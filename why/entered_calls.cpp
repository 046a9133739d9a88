#include "why/entered_calls.h"

namespace why {
namespace {

/// The caller's stack pointer, if the hit is at an entry. Later in the call it gives less.
std::uint64_t frame_at_entry(const Hit& hit) {
  return hit.stack + hit.point->function->code.machine->entry_stack_depth;
}

bool has_returned(const Call& call, const Hit& entry, const Hit& hit) {
  // A followed function has a probe at its entry, so a node of another one is a caller's.
  if (hit.point->place)
    return frame_at_entry(hit) > call.frame || hit.point->function != call.function;
  const std::uint64_t frame = frame_at_entry(hit);
  return frame > call.frame || (frame == call.frame && hit.value != entry.value);
}

}  // namespace

EnteredCalls::EnteredCalls(const Trail& trail, FollowedFunction& root,
                           const std::vector<FollowedFunction*>& closed, Namer name_of)
    : Calls(trail), closed_(closed), name_of_(std::move(name_of)) {
  if (trail.doubt.empty()) {
    split();
  } else {
    add_unseen(root, nullptr);
  }
}

Call& EnteredCalls::add_unseen(FollowedFunction& function, Call* caller) {
  return calls_.emplace_back(Call{.name = function.name,
                                  .caller = caller,
                                  .function = &function,
                                  .evidence = {.is_blind = true}});
}

void EnteredCalls::split() {
  const std::vector<Hit>& hits = trail().hits;
  std::vector<Call*> open;
  for (std::size_t order = 0; order < hits.size(); ++order) {
    const Hit& hit = hits[order];
    // The outermost call's return address changes once its return probe has taken it.
    while (open.size() > 1 && open.back()->frame != open.front()->frame &&
           has_returned(*open.back(), hits[open.back()->begin], hit)) {
      open.pop_back();
    }
    if (hit.point->place) {
      add_node_clue(*open.back(), order);
      continue;
    }
    Call& call = calls_.emplace_back(Call{.name = hit.point->function->name,
                                          .caller = open.empty() ? nullptr : open.back(),
                                          .is_seen = true,
                                          .begin = order,
                                          .frame = frame_at_entry(hit),
                                          .function = hit.point->function});
    if (call.caller != nullptr) call.caller->events.push_back({order, &call});
    open.push_back(&call);
  }
}

Call* EnteredCalls::callee_at(Call& call, Step step) {
  const Node& node = call.function->code.nodes[step.place];
  for (FollowedFunction* closed : closed_) {
    if (closed->target == call.function->target && node.target == closed->address)
      return &add_unseen(*closed, &call);
  }
  if (!call.is_seen) return nullptr;
  const std::vector<Hit>& hits = trail().hits;
  const std::size_t earliest = step.clues > 0 ? call.sources[step.clues - 1].order : call.begin;
  const std::size_t latest =
      step.clues < call.sources.size() ? call.sources[step.clues].order : hits.size();
  for (const auto& [order, callee] : call.events) {
    // The kernel rewrites an indirect call as a shorter one.
    const bool returns_here =
        node.flow == arch::Flow::call
            ? hits[order].value - hits[call.begin].slide() - node.address - 1 < node.size
            : callee->frame == call.frame &&
                  (!node.target || node.target == callee->function->address);
    if (earliest < order && order < latest && returns_here) return callee;
  }
  return nullptr;
}

std::string EnteredCalls::callee_name(const Call& call, Step step) {
  const Node& node = call.function->code.nodes[step.place];
  const Hit* hit = node.condition ? nullptr : hit_at(call, step);
  return hit != nullptr ? name_of_(hit->value) : std::string(elf::source_name(node.callee_name));
}

}  // namespace why
