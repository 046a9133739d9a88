#include "why/follower.h"

#include <fmt/core.h>

#include "trace/data/encode.h"
#include "why/entered_calls.h"

namespace why {
namespace {

using trace::model::Event;

constexpr std::size_t kMaxHitsOfCall = 20'000;
constexpr std::size_t kMaxRecursion = 32;

}  // namespace

Follower::Follower(live::Stream& stream, Inquiry& inquiry,
                   const std::optional<trace::format::Expression>& where, Report report)
    : stream_(stream),
      inquiry_(inquiry),
      filter_(stream, where),
      report_(std::move(report)),
      thread_(stream.session(), "common_pid") {}

void Follower::sample(const Event& event) {
  const Hit hit = inquiry_.probes().hit_of(event);
  const std::uint64_t thread = thread_.read(event).bits;
  std::vector<OpenCall>* open = threads_.find(thread);
  if (hit.point == nullptr) {
    std::vector<OpenCall> none;
    const Trail trail = take_trail(hit, open != nullptr ? *open : none);
    if (open != nullptr && open->empty()) threads_.erase(thread);
    return finish(event, hit, trail);
  }
  if (!hit.point->place && std::ranges::count(inquiry_.roots(), hit.point->function) > 0) {
    if (open == nullptr) open = &threads_.put(thread);
    // A call whose return was missed is over once another begins in its place or above it.
    std::erase_if(*open,
                  [&](const OpenCall& call) { return is_on_stack(hit.stack, call.front().stack); });
    if (open->size() == kMaxRecursion) open->erase(open->begin());
    open->emplace_back();
  }
  if (open == nullptr) return;
  for (OpenCall& call : *open) {
    const bool belongs = call.empty() || is_on_stack(call.front().stack, hit.stack);
    if (belongs && call.size() < kMaxHitsOfCall) call.push_back(hit);
  }
}

Trail Follower::take_trail(const Hit& exit, std::vector<OpenCall>& open) {
  const int depth = inquiry_.root().target->architecture().entry_stack_depth;
  const auto found = std::ranges::find_if(
      open, [&](const OpenCall& call) { return call.front().stack + depth == exit.stack; });
  if (found == open.end()) return {.doubt = "the start of the call was not seen"};
  Trail trail{std::move(*found)};
  open.erase(found);
  if (trail.hits.size() == kMaxHitsOfCall)
    trail.doubt = fmt::format("the call took over {} branches", kMaxHitsOfCall);
  if (stream_.gaps().between(trail.hits.front().time, exit.time))
    trail.doubt = "events were lost during the call";
  return trail;
}

void Follower::finish(const Event& event, const Hit& exit, const Trail& trail) {
  if (!filter_.is_in_target(event)) return;
  ++calls_;
  FollowedFunction& root =
      trail.hits.empty() ? *inquiry_.roots().front() : *trail.hits.front().point->function;
  const std::optional<Failure> failure = inquiry_.criterion().failure(root.result, exit.value);
  if (!failure) return;
  const std::optional<bool> is_wanted = filter_.judge(event);
  if (!is_wanted) ++unjudged_;
  if (is_wanted != true) return;
  FailedCall call = filter_.describe(event, *failure);
  call.system_call = inquiry_.root().system_call;
  call.fields = CallFilter::fields_of(event);
  Explanation explanation = explanation_for(event, trail, root, *failure);
  if (explanation.deciding_hit)
    explanation.variables = read_variables(trail.hits[*explanation.deciding_hit]);
  report_(call, explanation);
}

/// Most failing calls go the way that an earlier one went.
Explanation Follower::explanation_for(const Event& event, const Trail& trail,
                                      FollowedFunction& root, const Failure& failure) {
  std::string way = trail.doubt;
  trace::data::append(way, failure.value, &root);
  for (std::size_t index = 1; trail.doubt.empty() && index < trail.hits.size(); ++index) {
    const Hit& hit = trail.hits[index];
    const Code& code = hit.point->function->code;
    const Node* node = hit.point->place ? &code.nodes[*hit.point->place] : nullptr;
    const bool is_condition = node != nullptr && node->condition;
    trace::data::append(
        way, hit.point,
        is_condition ? std::uint64_t{code.held(*node, hit.value)} : hit.value - hit.slide());
  }
  if (const Explanation* known = known_.find(way)) return *known;
  EnteredCalls calls(trail, root, inquiry_.closed(), [&](std::uint64_t address) {
    const trace::model::Frame frame =
        stream_.session().machine().locate(*event.thread->space, event.record.cpu_mode(), address);
    return frame.symbol != nullptr ? std::string(elf::source_name(frame.symbol->name)) : "";
  });
  return known_.put(way) =
             explain(calls, find_leads(calls, calls.root(), failure, Reach::asked), Reach::asked);
}

}  // namespace why
