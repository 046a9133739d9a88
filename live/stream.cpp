#include "live/stream.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "live/perf_engine.h"
#include "trace/data/sideband.h"
#include "trace/record/features.h"
#include "tracefs/probes/recipe.h"

namespace live {
namespace {

using namespace std::chrono_literals;
using trace::data::Record;

/// A record is released one round after it was drained.
constexpr std::chrono::milliseconds kRound = 20ms;

/// How long the end waits for a slow consumer. What remains then counts as lost.
constexpr std::chrono::seconds kGrace = 2s;

/// About what the kernel takes to add and remove one probe, most of which it spends waiting.
constexpr std::chrono::milliseconds kTimePerProbe = 40ms;
/// Shorter work is not announced.
constexpr std::chrono::seconds kLongWork = 5s;

bool is_paired(const Subject& subject) {
  return subject.tap && subject.tap->entry;
}

}  // namespace

Stream::Stream(StreamOptions options, probe::Targets& targets, const Naming& naming,
               const Asking& asking)
    : options_(std::move(options)) {
  Setting& setting = options_.setting;
  setting.hidden_tasks.insert(std::ranges::upper_bound(setting.hidden_tasks, ::getpid()),
                              ::getpid());
  setting.capture.sampling.clock = CLOCK_MONOTONIC;  // Only this is sure to agree between CPUs.
  selection_.where = options_.where;

  name_subjects(targets, naming, tracefs::check_output);
  engine_ = std::make_unique<PerfEngine>(subjects_->all(), setting, gaps_);
  trace::record::Plan plan = attach(asking);

  std::ranges::move(subjects_->warnings(engine_->refused()), std::back_inserter(warnings_));
  std::ranges::move(engine_->warnings(), std::back_inserter(warnings_));
  capture_.emplace(setting.capture, std::move(plan));
  metadata_.emplace(engine_->join(*capture_));
  capture_->add_source(*engine_);
  session_.emplace(*metadata_, options_.session);
  session_->learn_types();
  sorter_.emplace(*metadata_);
  if (!options_.recording.empty())
    recording_.emplace(trace::record::RecordingOptions{.path = options_.recording}, *metadata_);
}

void Stream::name_subjects(probe::Targets& targets, const Naming& naming,
                           probe::OutputCheck check) {
  naming(subjects_.emplace(targets, std::move(check)));
  const std::size_t probes = subjects_->site_count();
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(probes * kTimePerProbe);
  if (probes > options_.max_probes) {
    throw base::Error(
        {.message =
             fmt::format("this takes {} probes, and the budget is {}", probes, options_.max_probes),
         .hint = fmt::format("narrow the pattern, or raise --max-probes; adding and removing so "
                             "many can take {} s",
                             seconds.count())});
  }
  if (seconds > kLongWork && options_.announce) {
    options_.announce(fmt::format("adding {} probes; that and removing them can take {} s", probes,
                                  seconds.count()));
  }

  // A call can end on another CPU than it began on.
  trace::record::Target& target = options_.setting.capture.target;
  if (target.cpus.empty()) return;
  if (!options_.needs_all_cpus && std::ranges::none_of(subjects_->all(), is_paired)) return;
  for (const std::uint64_t cpu : target.cpus) selection_.cpus.push_back({cpu, cpu});
  target.cpus.clear();
  target.all_cpus = true;
}

trace::record::Plan Stream::attach(const Asking& asking) {
  const trace::data::Metadata metadata = describe_plan(engine_->plan());
  trace::model::Session session(metadata, options_.session);
  session.learn_types();
  Question question = asking ? asking(session, engine_->words()) : Question{};
  if (options_.where) question.where = bind_test(*options_.where, session);
  warnings_ = session.doubts();
  return engine_->attach(question, session);
}

trace::model::Consumer& Stream::select(trace::model::Consumer& next) {
  return selector_.emplace(selection_, *session_, next);
}

std::uint64_t Stream::unjudged() const {
  return selector_ ? selector_->unjudged() : 0;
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
  engine_->conclude(accounts);
  if (abandoned_ > 0) {
    consumer_->lost({{.time = latest_}, abandoned_});
    accounts.lost += abandoned_;
  }
  if (recording_) std::ranges::move(recording_->finish(), std::back_inserter(accounts.warnings));
  consumer_->pause();
}

void Stream::take(std::string_view records) {
  const trace::data::Metadata& metadata = *metadata_;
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
    const bool was_crowded = ring.bytes + ring.earlier_bytes >= engine_->ring_size() / 4;
    ring.earlier_bytes = std::exchange(ring.bytes, 0);
    const std::uint64_t lost = was_crowded ? engine_->lost_on(cpu) : 0;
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

void Stream::deliver(const Record& record) {
  if (is_stopped_) return;
  if (record.type != PERF_RECORD_SAMPLE) {
    if (recording_) kept_ += record.bytes();
    return session_->feed(record, *consumer_);
  }
  const std::optional<Record> sample = engine_->pass(record);
  if (!sample) return;
  latest_ = base::load<std::uint64_t>(record.data + trace::record::kSampleTimeOffset);
  session_->feed(*sample, *consumer_);
}

void Stream::keep(const trace::model::Event& event) {
  if (recording_) kept_ += event.record.bytes();
}

}  // namespace live
