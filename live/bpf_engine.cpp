#include "live/bpf_engine.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/text.h"
#include "live/bpf_job.h"
#include "trace/data/encode.h"
#include "trace/format/probe_format.h"
#include "trace/record/features.h"
#include "trace/record/probe_misses.h"

namespace live {
namespace {

using trace::record::Event;
using trace::record::EventKind;

/// The kernel counts its own ids up from 1.
constexpr std::uint64_t kFirstSampleId = std::uint64_t{1} << 56;
/// A ring that only the first hit of each type, or the extremes of durations, pass through.
constexpr std::uint64_t kQuietRingSize = 1 << 20;

std::uint64_t page_size() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

}  // namespace

BpfEngine::BpfEngine(const Subjects& subjects, const Setting& setting) : setting_(setting) {
  trace::record::CaptureOptions options = setting.capture;
  std::vector<const Subject*> subject_of_requests;
  for (const Subject& subject : subjects.all()) {
    if (subject.tap) continue;
    options.events.push_back({.list = subject.events});
    subject_of_requests.push_back(&subject);
  }
  trace::record::Plan existing = trace::record::make_plan(options);
  drop_repeated_events(existing, [&](const Event& event) {
    const Subject& subject = *subject_of_requests[event.request];
    return setting.has_spans || subject.added ? subject.word + 1 : 0;
  });
  plan_.tracefs = existing.tracefs ? *existing.tracefs : tracefs::Tracefs::find();

  for (const Subject& subject : subjects.all()) {
    if (subject.tap) add_tap(subject);
    for (const Event& event : existing.events) {
      if (!event.is_tracker && subject_of_requests[event.request] == &subject)
        add_tracepoint(event, subject);
    }
    for (std::size_t type = words_.size(); type < job_.sources.size(); ++type) {
      words_.push_back(subject.word);
      job_.sources[type].is_everywhere = setting.has_spans && subject.word == 1;
    }
  }
  job_.is_scoped_by_system_calls = subjects.is_scoped_by_system_calls();
  for (const probe::Tap& tap : subjects.scope()) {
    job_.scope.push_back({.tap = &tap});
    kinds_.add(tap.plan.target->is_program() ? EventKind::uprobe : EventKind::kprobe,
               tap.plan.sites.front().symbol);
  }
  // All samples come through the same rings, and so have the same parts.
  EventKind richest = kinds_.kprobes ? EventKind::kprobe : EventKind::tracepoint;
  if (kinds_.uprobes) richest = EventKind::uprobe;
  for (Event& event : plan_.events) {
    const std::uint64_t id = event.attr.config;
    event.attr = trace::record::tracepoint_attr(options, richest);
    event.attr.config = id;
  }
  number_taps(plan_, job_);
  kinds_.kernel_addresses = setting.capture.sampling.stacks;

  // Each record has its task's name, so the tracker is needed only for the maps of programs.
  // Without it, the functions that would report those are not hit on our account.
  Event& tracker = plan_.events.emplace_back(existing.tracker());
  const bool needs_maps = setting.needs_user_maps || kinds_.uprobes || kinds_.native_syscalls;
  perf_event_attr& attr = tracker.attr;
  if (!needs_maps) attr.comm = attr.comm_exec = attr.task = attr.mmap = attr.mmap2 = 0;
  attr.ksymbol = setting.capture.sampling.stacks;
}

void BpfEngine::add_tracepoint(Event event, const Subject& subject) {
  job_.sources.push_back({.tracepoint = describe_tracepoint(event),
                          .added = subject.added ? &*subject.added : nullptr});
  kinds_.add(event.kind, event.name);
  plan_.events.push_back(std::move(event));
}

void BpfEngine::add_tap(const Subject& subject) {
  const probe::Tap& tap = *subject.tap;
  job_.sources.push_back({.tap = &tap, .hooking = subject.hooking});
  const EventKind kind = tap.plan.target->is_program() ? EventKind::uprobe : EventKind::kprobe;
  kinds_.add(kind, tap.plan.sites.front().symbol);
  plan_.events.push_back(
      {.name = tap.plan.event.text(), .tracepoint = tap.plan.event, .kind = kind});
}

std::optional<std::string> BpfEngine::drawback(const Question& question) const {
  return find_drawback(job_, setting_, question);
}

trace::record::Plan BpfEngine::attach(const Question& question, trace::model::Session& session) {
  drawback_ = drawback(question);
  complete_job(job_, setting_, question, session);
  memory_.emplace(job_);
  tallies_.emplace(*memory_);

  std::vector<bpf::SampleType> types;
  for (std::size_t type = 0; type < job_.sources.size(); ++type) {
    types.push_back(
        {kFirstSampleId + type, static_cast<std::uint16_t>(plan_.events[type].attr.config)});
  }
  const bool is_quiet = !job_.where && (memory_->key.is_type_alone || job_.slowest);
  const std::uint64_t pages = is_quiet && job_.slowest.value_or(0) < 100 && !job_.has_stacks
                                  ? kQuietRingSize / page_size()
                                  : trace::record::default_ring_pages(bpf::possible_cpus());
  rings_.emplace(*memory_, plan_.events.front().attr, std::move(types),
                 setting_.capture.buffering.pages.value_or(pages),
                 setting_.capture.buffering.immediate);
  tasks_.emplace(job_, *memory_, kernel_);
  scope_.emplace(job_, *memory_, *tasks_);
  attachments_.emplace(workshop(), setting_.expect);

  // What refers to the caller's session ends with it.
  job_.where.reset();
  job_.counting.reset();
  job_.matching.reset();
  return {.events = {plan_.tracker()}};
}

trace::data::Metadata BpfEngine::join(trace::record::Capture& capture) {
  if (capture.command() > 0) memory_->shared().command = capture.command();
  std::vector<std::vector<std::uint64_t>> ids;
  for (std::size_t type = 0; type < job_.sources.size(); ++type)
    ids.push_back({kFirstSampleId + type});
  tracker_id_ = ids.emplace_back(capture.events().ids().front()).at(0);
  return describe_plan(plan_, std::move(ids));
}

std::vector<base::Diagnostic> BpfEngine::warnings() const {
  std::vector<base::Diagnostic> warnings = attachments_->warnings();
  if (drawback_) warnings.push_back({.message = *drawback_, .hint = "--engine perf does not"});
  return warnings;
}

std::vector<std::string> BpfEngine::explain() const {
  return {"engine: bpf, " + attachments_->explain()};
}

std::uint64_t BpfEngine::ring_size() const {
  return rings_->pages() * page_size();
}

void BpfEngine::enable() {
  misses_ = attachments_->misses();
  memory_->shared().enabled_at = monotonic_now();
  __atomic_store_n(&memory_->shared().is_enabled, 1, __ATOMIC_SEQ_CST);
}

void BpfEngine::disable() {
  __atomic_store_n(&memory_->shared().is_enabled, 0, __ATOMIC_SEQ_CST);
  const std::map<std::size_t, std::uint64_t> before =
      std::exchange(misses_, attachments_->misses());
  for (const auto& [type, count] : before) misses_[type] -= std::min(count, misses_[type]);
}

/// Readers learn a thread's name from a COMM record, so one is made whenever that has changed.
void BpfEngine::tell_name(const Deliver& deliver) {
  const bpf::Header& header = tallies_->header();
  std::string_view name(header.comm.data(), ::strnlen(header.comm.data(), header.comm.size()));
  // The idle tasks of all CPUs have the id 0, and go by one name.
  if (header.tid == 0 && name.starts_with("swapper/")) name = "swapper";
  std::string& told = names_.put(header.tid);
  if (told == name && !told.empty()) return;
  told = name;
  std::string body;
  trace::data::append(body, header.pid, header.tid);
  trace::data::append_padded(body, name);
  const trace::data::Stamp stamp{header.time, static_cast<std::int32_t>(header.pid),
                                 static_cast<std::int32_t>(header.tid),
                                 static_cast<std::int32_t>(header.cpu)};
  block_.bytes =
      trace::record::encode_stamped(PERF_RECORD_COMM, std::move(body), 0, stamp, tracker_id_);
  deliver(trace::data::Record::at(block_, block_.bytes.data()));
}

void BpfEngine::pass(const trace::data::Record& sample, const Deliver& deliver) {
  const auto size = static_cast<std::uint16_t>(sample.size - rings_->appendix_size());
  tallies_->see(sample.bytes().substr(size));
  tell_name(deliver);
  block_.bytes = sample.bytes().substr(0, size);
  std::memcpy(&block_.bytes[offsetof(perf_event_header, size)], &size, sizeof size);
  deliver(trace::data::Record::at(block_, block_.bytes.data()));
}

std::uint64_t BpfEngine::unjudged() const {
  std::uint64_t count = 0;
  for (std::size_t type = 0; type < job_.sources.size(); ++type)
    count += memory_->total(type, &bpf::Counts::unjudged);
  return count;
}

void BpfEngine::warn_of_misses(const std::map<std::size_t, std::uint64_t>& misses,
                               trace::record::Accounts& accounts) {
  std::uint64_t total = 0;
  std::size_t worst = 0;
  for (const auto& [type, count] : misses) {
    if (total == 0 || count > misses.at(worst)) worst = type;
    total += count;
  }
  accounts.missed += total;
  if (total > 0) {
    std::string hint =
        "the kernel skips a hit while its CPU handles another, and a return while too many calls "
        "are in flight";
    if (kinds_.kprobes) hint += trace::record::hint_on_faults();
    accounts.warnings.push_back(
        {.message = fmt::format("{} missed {} (in all tasks, traced or not)",
                                job_.sources.size() == 1 ? plan_.events[worst].name : "the events",
                                base::counted(total, "hit")),
         .hint = std::move(hint)});
  }
  // A system call never begins within another hit, and a kprobe counts its own nested hits.
  const auto may_nest = [](const bpf::Source& source) {
    return source.tracepoint && !source.tracepoint->name.group.ends_with("syscalls");
  };
  accounts.misses_are_known =
      std::ranges::none_of(job_.sources, may_nest) || kernel_.counts_skipped_hits();
}

void BpfEngine::settle(trace::record::Accounts& accounts, const trace::record::Sink& sink) {
  using bpf::Counts;
  std::uint64_t lost = 0;
  accounts.samples += rings_->samples();
  for (std::size_t type = 0; type < job_.sources.size(); ++type) {
    const auto total = [&](std::uint64_t Counts::*member) { return memory_->total(type, member); };
    accounts.samples += total(&Counts::rejected) + total(&Counts::unjudged) + total(&Counts::begun);
    lost += total(&Counts::lost);
    misses_[type] += total(&Counts::missed);
    unseen_.push_back(total(&Counts::lost) + misses_[type]);
    const probe::Tap* tap = job_.sources[type].tap;
    if (tap == nullptr || !tap->is_return || tallies_->matches_spans()) continue;
    if (total(&Counts::begun) > total(&Counts::ended)) {
      unseen_.back() +=
          account_for_unreturned(*tap, total(&Counts::begun) - total(&Counts::ended), accounts);
    }
  }
  warn_of_misses(misses_, accounts);
  if (const std::uint64_t untracked = memory_->shared().untracked; untracked > 0) {
    accounts.warnings.push_back(
        {.message = fmt::format("there was no room to follow {}", base::counted(untracked, "task")),
         .hint = "-a and -G need no list of tasks"});
  }
  if (lost == 0) return;

  constexpr std::uint64_t kGrowth = 4;
  accounts.lost += lost;
  accounts.better_pages = kGrowth * rings_->pages();
  std::string body;
  trace::data::append(body, lost);
  sink(trace::record::encode_stamped(PERF_RECORD_LOST_SAMPLES, std::move(body), 0,
                                     {.time = monotonic_now()}, kFirstSampleId));
}

}  // namespace live
