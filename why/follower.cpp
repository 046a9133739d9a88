#include "why/follower.h"

#include <fmt/core.h>

#include "trace/data/encode.h"
#include "why/probes.h"

namespace why {
namespace {

using trace::model::Event;

constexpr std::size_t kMaxHits = 20'000;  // Of one call.
constexpr std::size_t kMaxRecursion = 32;
constexpr std::uint64_t kKernelStack = 16 << 10;

/// An interrupt runs on a stack of its own, and may call the same functions.
bool is_within(std::uint64_t entry_stack, std::uint64_t stack) {
  const bool in_kernel = static_cast<std::int64_t>(stack) < 0;
  return stack <= entry_stack && (!in_kernel || entry_stack - stack < kKernelStack);
}

}  // namespace

Follower::Follower(live::Stream& stream, Inquiry& inquiry, std::optional<std::int64_t> wanted,
                   Report report)
    : stream_(stream),
      inquiry_(inquiry),
      wanted_(wanted),
      report_(std::move(report)),
      point_(stream.session(), kPointField),
      stack_(stream.session(), kStackField),
      value_(stream.session(), kValueField),
      stack_top_(stream.session(), kStackTopField),
      ip_(stream.session(), "__probe_ip"),
      thread_(stream.session(), "common_pid") {}

void Follower::sample(const Event& event) {
  const ProbePoint& point = inquiry_.points().at(point_.read(event).bits);
  const Hit hit{&point, stack_.read(event).bits, value_.read(event).bits,
                ip_.read(event).bits - point.address};
  const std::uint64_t thread = thread_.read(event).bits;
  std::vector<OpenCall>* open = threads_.find(thread);
  if (point.ends_call()) {
    std::vector<OpenCall> none;
    finish(event, hit, open != nullptr ? *open : none);
    if (open != nullptr && open->empty()) threads_.erase(thread);
    return;
  }
  if (point.kind == ProbePoint::Kind::entry && point.function->is_root) {
    if (open == nullptr) open = &threads_.put(thread);
    // A call whose return was missed is over once another begins in its place or above it.
    std::erase_if(
        *open, [&](const OpenCall& call) { return is_within(hit.stack, call.hits.front().stack); });
    if (open->size() == kMaxRecursion) open->erase(open->begin());
    open->push_back({event.time});
  }
  if (open == nullptr) return;
  for (OpenCall& call : *open) {
    const bool belongs = call.hits.empty() || is_within(call.hits.front().stack, hit.stack);
    if (belongs && call.hits.size() < kMaxHits) call.hits.push_back(hit);
  }
}

/// A call that an exception has ended stays open, so at an exit the return address must fit too.
bool Follower::ends(const OpenCall& call, const Event& event, const Hit& hit) {
  const Hit& entry = call.hits.front();
  if (hit.point->kind == ProbePoint::Kind::exit)
    return entry.stack == hit.stack && entry.value == stack_top_.read(event).bits;
  return entry.point->function == hit.point->function &&
         entry.stack + inquiry_.target().architecture().entry_stack_depth == hit.stack;
}

void Follower::finish(const Event& event, const Hit& hit, std::vector<OpenCall>& open) {
  const auto found =
      std::ranges::find_if(open, [&](const OpenCall& call) { return ends(call, event, hit); });
  if (found == open.end() && hit.point->is_shared) return;
  OpenCall call{.hits = {hit}};
  std::string doubt = "the start of the call was not seen";
  if (found != open.end()) {
    call = std::move(*found);
    open.erase(found);
    doubt.clear();
    if (call.hits.size() == kMaxHits)
      doubt = fmt::format("the call took over {} branches", kMaxHits);
    if (stream_.gaps().between(call.time, event.time)) doubt = "events were lost during the call";
  }
  const std::vector<trace::model::Range>& cpus = stream_.selection().cpus;
  if (!cpus.empty() &&
      std::ranges::count(cpus, std::uint64_t(event.cpu), &trace::model::Range::first) == 0)
    return;
  ++calls_;
  const std::optional<Failure> failure = hit.point->function->failure(hit.value);
  if (!failure || failure->value != wanted_.value_or(failure->value)) return;
  report_(event, *failure, explanation_for(event, call.hits, *failure, doubt));
}

/// Most failing calls go the way that an earlier one went.
const Explanation& Follower::explanation_for(const Event& event, const std::vector<Hit>& hits,
                                             Failure failure, const std::string& doubt) {
  std::string way = doubt;
  trace::data::append(way, failure.value, hits.front().point->function);
  for (std::size_t index = 1; doubt.empty() && index < hits.size(); ++index) {
    const Hit& hit = hits[index];
    const auto condition = hit.point->place
                               ? hit.point->function->code.nodes[*hit.point->place].condition
                               : std::nullopt;
    trace::data::append(way, hit.point,
                        condition ? std::uint64_t{x86::condition_holds(*condition, hit.value)}
                                  : hit.value - hit.slide);
  }
  if (const Explanation* known = known_.find(way)) return *known;
  const auto name_of = [&](std::uint64_t address) {
    const trace::model::Frame frame =
        stream_.session().machine().locate(*event.thread->space, event.record.cpu_mode(), address);
    return frame.symbol != nullptr ? std::string(elf::source_name(frame.symbol->name)) : "";
  };
  return known_.put(way) = explain(hits, failure, doubt, inquiry_.lines(), name_of);
}

}  // namespace why
