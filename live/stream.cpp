#include "live/stream.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "live/kernel_filter.h"
#include "trace/data/sideband.h"
#include "trace/record/features.h"

namespace live {
namespace {

using namespace std::chrono_literals;
using trace::data::Record;

/// A record is released one round after it was drained.
constexpr std::chrono::milliseconds kRound = 20ms;

/// How long the end waits for a slow consumer. What remains then counts as lost.
constexpr std::chrono::seconds kGrace = 2s;

std::uint64_t monotonic_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// An interrupt has nothing to do with the task that it happens to interrupt. A probe that traps
/// looks like an NMI, which says nothing about the code that it sits in.
bool is_in_interrupt(std::string_view payload) {
  constexpr unsigned kHard = 0x08, kSoft = 0x10, kNmi = 0x40;
  const unsigned flags = payload.size() > 2 ? static_cast<unsigned char>(payload[2]) : 0;
  return (flags & kSoft) != 0 || (flags & (kHard | kNmi)) == kHard;
}

}  // namespace

Stream::Stream(StreamOptions options, const Check& check) : options_(std::move(options)) {
  std::vector<pid_t>& hidden = options_.hidden_tasks;
  hidden.insert(std::ranges::upper_bound(hidden, ::getpid()), ::getpid());
  trace::record::Plan plan = make_plan(check);
  capture_.emplace(options_.capture, std::move(plan));
  pairing_.learn_ids(capture_->events().ids());
  session_.emplace(capture_->metadata(), options_.session);
  session_->learn_types();
  sorter_.emplace(capture_->metadata());
  if (!options_.recording.empty()) {
    recording_.emplace(trace::record::RecordingOptions{.path = options_.recording},
                       capture_->metadata());
  }
}

trace::record::Plan Stream::make_plan(const Check& check) {
  const std::vector<Source>& sources = options_.sources;
  trace::record::CaptureOptions& capture = options_.capture;
  capture.sampling.clock = CLOCK_MONOTONIC;  // The only kind that is sure to agree between CPUs.
  capture.duration = options_.duration;
  std::vector<std::size_t> source_of_requests;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    for (const std::string& list : {sources[index].entry, sources[index].events}) {
      if (list.empty()) continue;
      capture.events.push_back({.list = list});
      source_of_requests.push_back(index);
    }
  }
  selection_.where = options_.where;
  const bool has_pairs = capture.events.size() > sources.size();
  if ((has_pairs || options_.needs_all_cpus) && !capture.target.cpus.empty()) {
    for (const std::uint64_t cpu : capture.target.cpus) selection_.cpus.push_back({cpu, cpu});
    capture.target.cpus.clear();
    capture.target.all_cpus = true;
  }

  trace::record::Plan plan = trace::record::make_plan(capture);
  std::vector<std::pair<std::size_t, std::string>> shown;  // Events, with the kernel's formats.
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    trace::record::Event& event = plan.events[index];
    if (event.is_tracker) continue;
    const Source& source = sources[source_of_requests[event.request]];
    if (source.is_everywhere) event.free_from_target();
    if (event.name == source.entry) continue;
    shown.emplace_back(index, event.format);
    source_of_types_.push_back(source_of_requests[event.request]);
    if (!source.shown_as.empty()) event.name = source.shown_as;
    if (!source.entry.empty()) pairing_.add(plan, index - 1, index, source.values);
  }

  const trace::data::Metadata metadata = describe_plan(plan);
  trace::model::Session session(metadata, options_.session);
  session.learn_types();
  if (check) check(session, source_of_types_);
  if (!options_.where) return plan;
  (void)trace::model::Condition(*options_.where, session);
  std::ranges::copy(session.doubts(), std::back_inserter(plan.warnings));
  for (std::size_t type = 0; type < shown.size(); ++type) {
    if (!sources[source_of_types_[type]].is_filtered) continue;
    const auto& [index, format] = shown[type];
    plan.events[index].filter =
        kernel_filter(*options_.where, session, session.types()[type], format);
  }
  return plan;
}

trace::record::Accounts Stream::run(trace::model::Consumer& consumer,
                                    const std::function<void()>& armed) {
  consumer_ = &consumer;
  armed_ = armed;
  session_->begin(consumer);
  trace::record::Accounts accounts = capture_->run(*this, kRound);
  // The events are off by now, so a final table may wait for a pager.
  session_->end(consumer);
  return accounts;
}

void Stream::started() {
  if (recording_) recording_->publish();
  armed_();
}

void Stream::end_round(bool /*is_requested*/) {
  look_for_losses();
  sorter_->finish_round();
  deliver_released();
  consumer_->pause();
}

void Stream::finish(trace::record::Accounts& accounts) {
  look_for_losses();
  sorter_->release(UINT64_MAX);
  deliver_released();
  if (abandoned_ > 0) {
    consumer_->lost({{.time = latest_}, abandoned_});
    accounts.lost += abandoned_;
  }
  if (recording_) std::ranges::move(recording_->finish(), std::back_inserter(accounts.warnings));
  consumer_->pause();
}

void Stream::take(std::string_view records) {
  const trace::data::Metadata& metadata = capture_->metadata();
  const auto block = std::make_shared<trace::data::Block>();
  block->bytes = records;
  Progress* ring = nullptr;  // Samples and losses that come together are of one ring.
  for (std::size_t at = 0; at < block->bytes.size();) {
    const Record record = Record::at(*block, &block->bytes[at]);
    at += record.size;
    const std::uint64_t time = metadata.time_of(record);
    if (time == 0) {
      deliver(record);
      continue;
    }
    sorter_->add(record, time);
    const bool is_sample = record.type == PERF_RECORD_SAMPLE;
    if (!is_sample && record.type != PERF_RECORD_LOST) continue;
    if (ring == nullptr) {
      const trace::data::SampleLayout& layout = metadata.events().front().layout;
      ring = &rings_[base::load<std::int32_t>(
          record.data + (is_sample ? layout.cpu : record.size - layout.trailer_cpu))];
      ring->bytes += records.size();
    }
    if (is_sample) {
      ring->latest = time;
    } else if ((ring->reported += decode_lost(record)) > ring->known) {
      ring->known = ring->reported;
      gaps_.add(ring->latest, time);
    }
  }
}

/// A LOST record comes only with the next sample of its CPU. By then, other CPUs' samples that
/// depend on the lost ones may have been delivered, so a ring that was crowded is asked at once.
void Stream::look_for_losses() {
  for (auto& [cpu, ring] : rings_) {
    const bool was_crowded = ring.bytes + ring.earlier_bytes >= capture_->events().ring_size() / 4;
    ring.earlier_bytes = std::exchange(ring.bytes, 0);
    const std::uint64_t lost = was_crowded ? capture_->samples().lost_on(cpu) : 0;
    if (lost <= ring.known) continue;
    ring.known = lost;
    gaps_.add(ring.latest, monotonic_now());
  }
}

void Stream::deliver_released() {
  constexpr unsigned kRecordsPerLook = 256;
  bool has_given_up = false;
  unsigned count = 0;
  while (const std::optional<Record> record = sorter_->next()) {
    if (count++ % kRecordsPerLook == 0) {
      if (!give_up_at_ && trace::record::Signals::end_is_pending())
        give_up_at_ = Clock::now() + kGrace;
      has_given_up = give_up_at_ && Clock::now() > *give_up_at_;
    }
    if (has_given_up && record->type == PERF_RECORD_SAMPLE) {
      ++abandoned_;
    } else {
      deliver(*record);
    }
  }
  if (!recording_) return;
  recording_->write(std::exchange(kept_, {}));
  recording_->end_round();
}

bool Stream::is_hidden(const Record& sample) const {
  const auto process = base::load<pid_t>(sample.data + trace::record::kSamplePidOffset);
  if (!std::ranges::binary_search(options_.hidden_tasks, process)) return false;
  const trace::data::EventAttr& event = *capture_->metadata().event_of(sample);
  trace::data::Sample decoded;
  decode_sample(sample, event.attr, event.layout, decoded);
  return !is_in_interrupt(decoded.raw);
}

void Stream::deliver(const Record& record) {
  if (is_stopped_) return;
  if (record.type != PERF_RECORD_SAMPLE) {
    if (recording_) kept_ += record.bytes();
    return session_->feed(record, *consumer_);
  }
  const std::optional<Record> sample = pairing_.empty() ? record : pairing_.pass(record);
  if (!sample || is_hidden(*sample)) return;
  latest_ = base::load<std::uint64_t>(record.data + trace::record::kSampleTimeOffset);
  session_->feed(*sample, *consumer_);
}

void Stream::keep(const trace::model::Event& event) {
  if (recording_) kept_ += event.record.bytes();
}

}  // namespace live
