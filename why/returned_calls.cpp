#include "why/returned_calls.h"

#include <algorithm>

namespace why {
namespace {

using Symbol = KernelCode::Symbol;

/// A return probe puts one of these in place of the return address.
bool is_trampoline(const Symbol* symbol) {
  return symbol == nullptr || symbol->name.ends_with("trampoline") ||
         symbol->name == "return_to_handler";
}

}  // namespace

void require_way_to_callees(const probe::Target& target) {
  if (KernelCode::can_sweep() || target.debug_info() != nullptr) return;
  throw base::Error({.message = "without kprobe_multi, which this kernel lacks, finding the "
                                "callees takes its debuginfo",
                     .hint = target.no_debuginfo_hint()});
}

FollowedFunction* code_of(KernelCode& kernel, Functions& functions, const Symbol& function) {
  const std::optional<KernelCode::Home> home = kernel.home_of(function);
  return home ? functions.find(*home->target, home->address) : nullptr;
}

bool can_watch(KernelCode& kernel, Functions& functions, const Symbol& function) {
  if (KernelCode::can_sweep()) return kernel.sweepable().contains(function.address);
  const std::optional<KernelCode::Home> home = kernel.home_of(function);
  return home && !KernelCode::is_spared(function.name) &&
         !functions.barriers(*home->target).at(home->address);
}

ReturnedCalls::ReturnedCalls(const Trail& trail, const Symbol& root, const Watched& watched,
                             KernelCode& kernel, Functions& functions)
    : Calls(trail), watched_(watched), kernel_(kernel), functions_(functions) {
  split();
  const auto is_root = [&](const Call& call) {
    return call.is_seen && call.address == root.address;
  };
  const auto found = std::ranges::find_if(calls_, is_root);
  root_ = found != calls_.end() ? &*found : &unseen_call(root, nullptr, 0, trail.hits.size());
  root_->caller = nullptr;
  root_->begin = 0;
}

Call& ReturnedCalls::add(const Symbol* function, Call* caller, std::size_t order) {
  return calls_.emplace_back(
      Call{.name = function != nullptr ? std::string(elf::source_name(function->name)) : "",
           .caller = caller,
           .begin = order,
           .end = order + 1,
           .address = function != nullptr ? function->address : 0});
}

/// The call in whose own code a hit lies, or to which it returns. `open` are those that were
/// running just after it, outermost first.
Call& ReturnedCalls::holder_of(const Symbol* function, std::uint64_t stack, std::size_t order,
                               std::vector<Call*>& open) {
  const std::uint64_t address = function != nullptr ? function->address : 0;
  const bool is_node = trail().hits[order].point != nullptr;
  // A function's stack pointer moves a little, for the arguments that it pushes.
  constexpr std::uint64_t kPushed = 64;
  const auto is_it = [&](const Call* call) {
    if (call->address != address) return false;
    if (!call->is_seen) return stack <= call->frame + kPushed && call->frame <= stack + kPushed;
    // Where return addresses go in a register, a node may have its caller's stack pointer.
    return stack < call->frame || (is_node && stack == call->frame);
  };
  if (const auto found = std::find_if(open.rbegin(), open.rend(), is_it); found != open.rend()) {
    open.erase(found.base(), open.end());
    return *open.back();
  }
  while (!open.empty() && open.back()->frame <= stack) open.pop_back();
  Call& unseen = add(function, open.empty() ? nullptr : open.back(), order);
  unseen.frame = stack;
  open.push_back(&unseen);
  return unseen;
}

/// After a tail call both functions return at once, with the same result, to the same place. Some
/// kernels give the inner one a trampoline as that place, and may run probed code between the two.
bool ReturnedCalls::is_tail(std::size_t order, std::vector<Call*>& open) {
  const Hit& inner = trail().hits[order];
  if (is_trampoline(kernel_.symbol_at(inner.caller))) {
    const auto outer = std::find_if(open.rbegin(), open.rend(), [&](const Call* call) {
      return call->is_seen && call->frame == inner.stack;
    });
    if (outer == open.rend()) return false;
    open.erase(outer.base(), open.end());
    return true;
  }
  if (open.empty() || !open.back()->is_seen || open.back()->end != order + 2) return false;
  const Hit& outer = trail().hits[order + 1];
  return inner.stack == outer.stack && inner.value == outer.value && inner.caller == outer.caller &&
         inner.address != outer.address;
}

void ReturnedCalls::split() {
  std::vector<Call*> open;
  for (std::size_t order = trail().hits.size(); order-- > 0;) {
    const Hit& hit = trail().hits[order];
    if (hit.point != nullptr) {
      if (hit.point->place)
        holder_of(kernel_.function_at(hit.address), hit.stack, order, open)
            .events.push_back({order});
    } else {
      const bool was_jumped_to = is_tail(order, open);
      Call& caller = was_jumped_to
                         ? *open.back()
                         : holder_of(kernel_.function_at(hit.caller), hit.stack, order, open);
      Call& call = add(kernel_.symbol_at(hit.address), &caller, order);
      call.is_seen = true;
      call.result = hit.value;
      call.frame = was_jumped_to ? caller.frame : hit.stack;
      if (was_jumped_to) caller.tail = &call;
      if (!was_jumped_to) caller.events.push_back({order, &call});
      open.push_back(&call);
    }
    for (Call* running : open) running->begin = order;
  }
}

void ReturnedCalls::add_return_clue(Call& call, const Call::Event& event) {
  const Hit& hit = trail().hits[event.order];
  const Symbol& part = *kernel_.symbol_at(hit.caller);
  const std::optional<KernelCode::Home> home = kernel_.home_of(part);
  const Code& code = call.function->code;
  const auto place =
      home ? code.place_of(home->address + (hit.caller - part.address) - 1) : std::nullopt;
  // The kernel patches calls into some instructions that are none in its file.
  if (!place || code.nodes[*place].flow != arch::Flow::call) return;
  call.evidence.clues.push_back({*place, hit.value, true});
  call.sources.push_back(event);
}

/// A jump to a function that is watched would have been seen.
void ReturnedCalls::find_exits(Call& call) {
  std::vector<Place>& exits = call.evidence.exits.emplace();
  const std::vector<Node>& nodes = call.function->code.nodes;
  for (Place place = 0; place < nodes.size(); ++place) {
    const Node& node = nodes[place];
    if (!node.can_leave) continue;
    bool fits = !node.is_return() || call.tail == nullptr;
    if (node.is_watched && call.is_seen) {
      fits = call.tail != nullptr &&
             kernel_.callee_of(*call.function, node)->address == call.tail->address;
    }
    if (fits) exits.push_back(place);
  }
}

void ReturnedCalls::open(Call& call) {
  const Symbol* symbol = kernel_.symbol_at(call.address);
  if (call.function != nullptr || symbol == nullptr) return;
  call.function = code_of(kernel_, functions_, *symbol);
  if (call.function == nullptr) return;
  for (Node& node : call.function->code.nodes) {
    const Symbol* callee = kernel_.callee_of(*call.function, node);
    node.is_watched = callee != nullptr && watched_.contains(callee->address);
  }
  call.evidence.is_blind = !trail().doubt.empty();
  if (call.evidence.is_blind) return;
  for (auto event = call.events.rbegin(); event != call.events.rend(); ++event) {
    if (event->callee != nullptr) {
      add_return_clue(call, *event);
    } else {
      add_node_clue(call, event->order);
    }
  }
  find_exits(call);
}

Call* ReturnedCalls::seen_callee(const Call& call, Step step) const {
  if (call.function->code.nodes[step.place].flow != arch::Flow::call) return call.tail;
  const bool is_next =
      step.clues < call.sources.size() && call.evidence.clues[step.clues].place == step.place;
  return is_next ? call.sources[step.clues].callee : nullptr;
}

const Symbol* ReturnedCalls::target_of(const Call& call, Step step) {
  const Node& node = call.function->code.nodes[step.place];
  if (const Hit* hit = node.condition ? nullptr : hit_at(call, step))
    return kernel_.symbol_at(hit->value);
  return kernel_.callee_of(*call.function, node);
}

/// The one that its own callees or nodes have shown within those hits, or else an empty one.
Call& ReturnedCalls::unseen_call(const Symbol& function, Call* caller, std::size_t begin,
                                 std::size_t end) {
  const auto found = std::ranges::find_if(calls_, [&](const Call& each) {
    const bool is_within =
        each.events.empty() ? each.caller == caller && each.begin == begin
                            : begin <= each.events.back().order && each.events.front().order < end;
    return !each.is_seen && each.address == function.address && is_within;
  });
  Call& call = found != calls_.end() ? *found : add(&function, caller, begin);
  call.caller = caller;
  call.begin = begin;
  call.end = end;
  return call;
}

Call* ReturnedCalls::callee_at(Call& call, Step step) {
  Call* seen = seen_callee(call, step);
  const Symbol* target = target_of(call, step);
  if (target == nullptr || (seen != nullptr && seen->address == target->address)) return seen;
  if (seen == nullptr && can_watch(kernel_, functions_, *target)) return nullptr;
  const std::size_t begin = step.clues > 0 ? call.sources[step.clues - 1].order + 1 : call.begin;
  const std::size_t end =
      step.clues < call.sources.size() ? call.sources[step.clues].order : call.end;
  if (seen == nullptr) return &unseen_call(*target, &call, begin, end);
  return seen;  // The target has had no probe, and has jumped to this one.
}

std::string ReturnedCalls::callee_name(const Call& call, Step step) {
  if (const Call* seen = seen_callee(call, step)) return seen->name;
  const Symbol* target = target_of(call, step);
  return std::string(elf::source_name(
      target != nullptr ? target->name : call.function->code.nodes[step.place].callee_name));
}

std::vector<Call*> ReturnedCalls::calls_before(std::size_t order) {
  std::vector<Call*> earlier;
  for (Call& call : calls_) {
    if (call.begin <= order && call.end <= root_->end && (call.is_seen || !call.events.empty()))
      earlier.push_back(&call);
  }
  std::ranges::stable_sort(earlier, std::greater(), &Call::end);
  return earlier;
}

Call* ReturnedCalls::likely_source(const Call& call, const Failure& failure) {
  // They stand in the order in which they ended, last first.
  for (Call& each : calls_) {
    const Call* caller = each.caller;
    while (caller != nullptr && caller != &call && !caller->is_seen) caller = caller->caller;
    if (caller != &call || !each.result || !failure.as_int().is_in(*each.result)) continue;
    // What a void function leaves in the register means nothing.
    const Symbol* symbol = kernel_.symbol_at(each.address);
    const auto type = symbol != nullptr ? kernel_.result_of(*symbol) : std::nullopt;
    if (!type || (type->size > 0 && type->read(*each.result).value == failure.value)) return &each;
  }
  return nullptr;
}

}  // namespace why
