#include "live/stream.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "bpf/features.h"
#include "live/bpf_engine.h"
#include "live/own_calls.h"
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
constexpr std::chrono::milliseconds kSlowRound = 250ms;

/// How long the end waits for a slow consumer. What remains then counts as lost.
constexpr std::chrono::seconds kGrace = 2s;

/// About what the kernel takes to add and remove one probe, most of which it spends waiting.
constexpr std::chrono::milliseconds kTimePerProbe = 40ms;
/// Shorter work is not announced.
constexpr std::chrono::seconds kLongWork = 5s;

std::chrono::seconds time_for(std::size_t probes) {
  return std::chrono::ceil<std::chrono::seconds>(probes * kTimePerProbe);
}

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

  setting.cpus = setting.capture.target.cpus;
  setting.expect = [this](std::size_t events) {
    if (time_for(events) <= kLongWork) return;
    options_.announce(fmt::format("adding {} probes; that and removing them can take {} s", events,
                                  time_for(events).count()));
    options_.setting.progress("adding probes");
    is_slow_ = true;
  };

  if (!options_.under.empty() && options_.engine == EngineChoice::perf) {
    throw base::Error({.message = "only BPF can tell whether a task is inside a function",
                       .hint = "leave out --engine perf, or --under"});
  }
  if (!options_.under.empty()) options_.engine = EngineChoice::bpf;
  std::optional<trace::record::Plan> plan;
  if (options_.engine != EngineChoice::perf) plan = attach_bpf(targets, naming, asking);
  if (!plan && options_.engine == EngineChoice::bpf) throw base::Error(*against_bpf_);
  if (!plan) plan = attach_perf(targets, naming, asking);

  std::ranges::move(subjects_->warnings(engine_->refused().size()), std::back_inserter(warnings_));
  std::ranges::move(engine_->warnings(), std::back_inserter(warnings_));
  capture_.emplace(setting.capture, std::move(*plan));
  if (is_slow_) setting.progress("");
  metadata_.emplace(engine_->join(*capture_));
  capture_->add_source(*engine_);
  session_.emplace(*metadata_, options_.session);
  session_->learn_types();
  sorter_.emplace(*metadata_);
  if (!options_.recording.empty())
    recording_.emplace(trace::record::RecordingOptions{.path = options_.recording}, *metadata_);
}

Stream::~Stream() {
  if (is_slow_) detach();
}

void Stream::detach() {
  options_.setting.progress("removing probes");
  capture_.reset();
  engine_.reset();
  options_.setting.progress("");
  is_slow_ = false;
}

void Stream::name_subjects(probe::Targets& targets, const Naming& naming,
                           probe::OutputCheck check) {
  naming(subjects_.emplace(targets, std::move(check)));
  if (!options_.under.empty()) subjects_->limit_to(options_.under);
  const std::size_t probes = subjects_->site_count();
  if (probes > options_.max_probes) {
    throw base::Error(
        {.message =
             fmt::format("this takes {} probes, and the budget is {}", probes, options_.max_probes),
         .hint = fmt::format("narrow the pattern, or raise --max-probes; adding and removing so "
                             "many can take {} s",
                             time_for(probes).count())});
  }

  // A call can end on another CPU than it began on.
  trace::record::Target& target = options_.setting.capture.target;
  if (target.cpus.empty()) return;
  if (!options_.needs_all_cpus && std::ranges::none_of(subjects_->all(), is_paired)) return;
  for (const std::uint64_t cpu : target.cpus) selection_.cpus.push_back({cpu, cpu});
  target.cpus.clear();
  target.all_cpus = true;
}

void Stream::look_for_own_calls(const Question& question) {
  const auto in_kernel = [](const Subject& each) {
    return each.tap && !each.tap->plan.target->is_program();
  };
  const bool has_tracker = engine_->plan().tracker().attr.mmap != 0;
  if (!has_tracker || std::ranges::none_of(subjects_->all(), in_kernel)) return;
  // Durations may be counted in the kernel, whatever their stacks.
  drops_own_calls_ = options_.setting.capture.sampling.stacks && !question.slowest;
  if (auto warning = warn_of_own_calls(subjects_->all(), drops_own_calls_))
    warnings_.push_back(std::move(*warning));
}

/// Binds the question to the engine's events, in a session that lasts only while `attach` runs.
template <typename Attach>
auto Stream::ask(const Asking& asking, const Attach& attach) {
  const trace::data::Metadata metadata = describe_plan(engine_->plan());
  trace::model::Session session(metadata, options_.session);
  session.learn_types();
  Question question = asking ? asking(session, engine_->words()) : Question{};
  if (options_.where) question.where = bind_test(*options_.where, session);
  warnings_ = session.doubts();
  look_for_own_calls(question);
  return attach(question, session);
}

/// A mistake of the user's is thrown. If only BPF is at fault, the result is nothing.
std::optional<trace::record::Plan> Stream::attach_bpf(probe::Targets& targets, const Naming& naming,
                                                      const Asking& asking) {
  against_bpf_ = bpf::obstacle();
  if (against_bpf_) return std::nullopt;
  options_.session.knows_owners = true;
  name_subjects(targets, naming, {});
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const base::Error& error) {
      against_bpf_ = error.diagnostic();
    }
  };
  std::unique_ptr<BpfEngine> made;
  attempt([&] {
    made = options_.make_bpf_engine ? options_.make_bpf_engine(*subjects_, options_.setting)
                                    : std::make_unique<BpfEngine>(*subjects_, options_.setting);
  });
  if (!made) return std::nullopt;
  BpfEngine& engine = *made;
  engine_ = std::move(made);
  std::optional<trace::record::Plan> plan;
  ask(asking, [&](const Question& question, trace::model::Session& session) {
    // Values that are added to a tracepoint leave no choice, and a drawback is then a warning.
    const auto adds_values = [](const Subject& subject) { return subject.added.has_value(); };
    if (options_.engine == EngineChoice::automatic &&
        std::ranges::none_of(subjects_->all(), adds_values)) {
      if (auto drawback = engine.drawback(question)) against_bpf_ = {.message = *drawback};
    }
    if (!against_bpf_) attempt([&] { plan = engine.attach(question, session); });
  });
  if (!plan) engine_.reset();
  return plan;
}

trace::record::Plan Stream::attach_perf(probe::Targets& targets, const Naming& naming,
                                        const Asking& asking) {
  options_.session.knows_owners = false;
  try {
    name_subjects(targets, naming, tracefs::check_output);
  } catch (const base::Error& error) {
    name_subjects(targets, naming, {});  // If this throws too, no engine could do it.
    base::Diagnostic said = error.diagnostic();
    said.hint += said.hint.empty() ? "" : "\n";
    said.hint += "the BPF engine can read it";
    if (against_bpf_) said.hint += ", but " + against_bpf_->message;
    throw base::Error(std::move(said));
  }
  options_.setting.expect(subjects_->site_count());
  engine_ = std::make_unique<PerfEngine>(subjects_->all(), options_.setting, gaps_);
  return ask(asking, [&](const Question& question, trace::model::Session& session) {
    return engine_->attach(question, session);
  });
}

std::vector<std::string> Stream::explain() const {
  std::vector<std::string> lines = engine_->explain();
  if (!against_bpf_) return lines;
  lines.front() += ", because " + against_bpf_->message;
  for (const std::string_view line : base::lines(against_bpf_->hint)) {
    if (line.find("--engine") == std::string_view::npos) lines.emplace_back(line);
  }
  return lines;
}

trace::model::Consumer& Stream::select(trace::model::Consumer& next) {
  return selector_.emplace(selection_, *session_, next);
}

std::uint64_t Stream::unjudged() const {
  return engine_->unjudged() + (selector_ ? selector_->unjudged() : 0);
}

trace::record::Accounts Stream::run(trace::model::Consumer& consumer,
                                    const std::function<void()>& armed) {
  consumer_ = &consumer;
  armed_ = armed;
  session_->begin(*this);
  trace::record::Accounts accounts = capture_->run(*this, is_urgent_ ? kRound : kSlowRound);
  // The events are off by now, so a final table may wait for a pager.
  session_->end(*this);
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
  if (record.type != PERF_RECORD_SAMPLE) return feed(record);
  latest_ = base::load<std::uint64_t>(record.data + trace::record::kSampleTimeOffset);
  engine_->pass(record, feed_);
}

void Stream::feed(const Record& record) {
  if (recording_ && record.type != PERF_RECORD_SAMPLE) kept_ += record.bytes();
  if (const bpf::Tallies* tallies = engine_->tallies())
    session_->set_owner({tallies->header().uid, tallies->header().gid, tallies->header().cgroup});
  session_->feed(record, *this);
}

void Stream::sample(const trace::model::Event& event) {
  if (!drops_own_calls_ || !is_own_call(event, *session_)) consumer_->sample(event);
}

void Stream::keep(std::string_view record) {
  if (recording_) kept_ += record;
}

}  // namespace live
