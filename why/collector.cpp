#include "why/collector.h"

#include <fmt/core.h>

#include <algorithm>

namespace why {
namespace {

using trace::model::Event;
using Role = Probes::Role;

// A hit takes 64 bytes.
constexpr std::size_t kMaxHitsOfThread = 250'000;
constexpr std::size_t kMaxOpenHits = 1'000'000;
constexpr std::size_t kMaxKeptHits = 1'000'000;
constexpr std::size_t kMaxKept = 4096;
constexpr std::size_t kMaxComplaint = 16 << 10;

constexpr const char* kStartUnseen = "the start of the call was not seen";

constexpr ResultType kLong{.size = 8, .is_signed = true};
constexpr ResultType kInt{.size = 4, .is_signed = true};

bool is_routine(const Observation& observation) {
  return rank_of(observation.call, "", {}) == Rank::routine;
}

}  // namespace

Collector::Collector(live::Stream& stream, const Probes& probes, KernelCode& kernel,
                     Options options)
    : stream_(stream),
      probes_(probes),
      kernel_(kernel),
      options_(std::move(options)),
      filter_(stream, options_.where),
      thread_id_(stream.session(), "common_pid") {
  const trace::record::Target& target = stream.options().setting.capture.target;
  if (target.names_tasks() || target.is_system_wide()) covered_since_ = UINT64_MAX;
}

void Collector::pause() {
  covered_since_ = std::min(covered_since_, live::monotonic_now());
  options_.on_progress(nullptr);
}

void Collector::add_hit(Thread& thread, Hit hit) {
  if (thread.hits.size() >= kMaxHitsOfThread || open_hits_ >= kMaxOpenHits) {
    // The last ones still tell the chain.
    const auto half = thread.hits.begin() + (std::ssize(thread.hits) + 1) / 2;
    open_hits_ -= half - thread.hits.begin();
    thread.hits.erase(thread.hits.begin(), half);
    thread.has_overflowed = true;
  }
  thread.hits.push_back(std::move(hit));
  ++open_hits_;
}

void Collector::sample(const Event& event) {
  const std::uint64_t id = thread_id_.read(event).bits;
  Thread& thread = threads_.put(id);
  const Role role = probes_.role_of(event);
  if (role == Role::system_call_exit) {
    end_system_call(event, thread);
    open_hits_ -= thread.hits.size();
    thread = {.since = event.time};
    return;
  }
  add_hit(thread, probes_.hit_of(event));
  if (role != Role::root_return) return;
  if (options_.system_calls == nullptr) return end_call(event, thread);
  thread.has_returned = true;
  thread.is_selected = filter_.judge(event);
  thread.fields = CallFilter::fields_of(event);
}

Trail Collector::trail_of(const Thread& thread, std::uint64_t top, std::uint64_t since,
                          std::uint64_t until) const {
  Trail trail;
  std::ranges::copy_if(thread.hits, std::back_inserter(trail.hits), [&](const Hit& hit) {
    return since <= hit.time && hit.time <= until && is_on_stack(top, hit.stack);
  });
  drop_repeats(trail.hits);
  if (thread.has_overflowed) trail.doubt = "the call made too many calls to keep them all";
  if (stream_.gaps().between(since, until)) trail.doubt = "events were lost during the call";
  return trail;
}

void Collector::end_call(const Event& event, Thread& thread) {
  const Hit exit = thread.hits.back();
  const std::uint64_t since = event.time - event.duration.value_or(0);
  const auto failure = options_.criterion->failure(options_.root_result, exit.value);
  if (filter_.is_in_target(event)) ++calls_;
  if (failure && filter_.is_in_target(event)) {
    Observation observation{filter_.describe(event, *failure), kernel_.symbol_at(exit.address)};
    observation.entry = observation.function != nullptr ? observation.function->address : 0;
    observation.call.fields = CallFilter::fields_of(event);
    observation.trail = trail_of(thread, exit.stack, since, event.time);
    if (!event.duration || since < covered_since_) observation.trail.doubt = kStartUnseen;
    keep(std::move(observation), filter_.judge(event));
  }
  // This call's hits stay, since it may be a recursive one. Those of earlier calls can go.
  open_hits_ -= std::erase_if(thread.hits, [&](const Hit& hit) {
    return hit.time < since && (hit.stack <= exit.stack || !is_on_stack(hit.stack, exit.stack));
  });
  thread.has_overflowed = false;
}

/// Netlink takes a request in a system call that succeeds, and answers with the error.
const Hit* Collector::netlink_error(const Thread& thread) const {
  for (auto hit = thread.hits.rbegin(); hit != thread.hits.rend(); ++hit) {
    if (hit->point != nullptr || !kInt.failure(hit->value)) continue;
    const KernelCode::Symbol* function = kernel_.symbol_at(hit->address);
    if (function != nullptr && std::ranges::count(kNetlinkReceivers, function->name) > 0)
      return &*hit;
  }
  return nullptr;
}

void Collector::end_system_call(const Event& event, const Thread& thread) {
  SystemCalls& system_calls = *options_.system_calls;
  const SystemCallExit exit = system_calls.read(event);
  if (!exit.complaint.empty()) {
    Complaint& said = complaints_.put(event.pid);
    said.text += exit.complaint;
    const std::size_t surplus = said.text.size() - std::min(said.text.size(), kMaxComplaint);
    said.text.erase(0, surplus);
    said.dropped += surplus;
  }
  if (!filter_.is_in_target(event) || (options_.has_root && !thread.has_returned)) return;
  ++calls_;
  const Hit* answer = exit.result >= 0 ? netlink_error(thread) : nullptr;
  const auto failure = answer != nullptr ? options_.criterion->failure(kInt, answer->value)
                                         : options_.criterion->failure(kLong, exit.result);
  if (!failure) return;

  Observation observation{filter_.describe(event, *failure, true), exit.function};
  observation.entry = exit.function != nullptr ? exit.function->address : 0;
  observation.call.system_call = system_calls.name_of(exit);
  observation.call.path = answer == nullptr ? system_calls.path_of(exit, event) : "";
  observation.call.is_in_message = answer != nullptr;
  observation.call.fields = thread.fields;
  if (answer != nullptr) observation.function = kernel_.symbol_at(answer->address);
  observation.trail =
      trail_of(thread, exit.stack_top, thread.since, answer != nullptr ? answer->time : event.time);
  // A thread's first call may have been under way before the probes were.
  if (thread.since == 0) observation.trail.doubt = kStartUnseen;
  if (const Complaint* said = complaints_.find(event.pid))
    observation.said_before = said->dropped + said->text.size();
  const std::optional<bool> is_selected = filter_.judge(event);
  keep(std::move(observation),
       thread.has_returned && !is_selected ? thread.is_selected : is_selected);
}

void Collector::keep(Observation observation, std::optional<bool> is_selected) {
  if (!options_.is_wanted(observation)) return;
  if (!is_selected) ++unjudged_;
  if (is_selected != true) return;
  ++failures_;
  kept_hits_ += observation.trail.hits.size();
  while (kept_hits_ > kMaxKeptHits || kept_.size() == kMaxKept) {
    auto oldest = std::ranges::find_if(kept_, is_routine);
    if (oldest == kept_.end()) oldest = kept_.begin();
    kept_hits_ -= oldest->trail.hits.size();
    kept_.erase(oldest);
  }
  options_.on_progress(&kept_.emplace_back(std::move(observation)));
}

std::string_view Collector::complaint_after(const Observation& observation) {
  const Complaint* said = complaints_.find(observation.call.pid);
  if (said == nullptr) return "";
  const std::size_t start =
      observation.said_before - std::min(observation.said_before, said->dropped);
  return std::string_view(said->text).substr(std::min(start, said->text.size()));
}

}  // namespace why
