#include "live/perf_engine.h"

#include <fmt/core.h>

#include <algorithm>

#include "live/kernel_filter.h"
#include "trace/format/probe_format.h"

namespace live {
namespace {

/// Whether one hit makes several samples, because its strings would not fit in one.
bool is_split(const Source& source) {
  const auto entries = std::ranges::count(source.parts, true, &Part::is_entry);
  return entries > 1 || std::ssize(source.parts) - entries > 1;
}

/// An interrupt has nothing to do with the task that it happens to interrupt. A probe that traps
/// looks like an NMI, which says nothing about the code that it sits in.
bool is_in_interrupt(std::string_view payload) {
  constexpr unsigned kHard = 0x08, kSoft = 0x10, kNmi = 0x40;
  if (payload.size() <= trace::format::kCommonFlagsOffset) return false;
  const unsigned flags = static_cast<unsigned char>(payload[trace::format::kCommonFlagsOffset]);
  return (flags & kSoft) != 0 || (flags & (kHard | kNmi)) == kHard;
}

}  // namespace

PerfEngine::PerfEngine(const std::vector<Subject>& subjects, const Setting& setting,
                       trace::summary::Gaps& gaps)
    : setting_(setting), gaps_(gaps), parts_(subjects) {
  open_plan();
}

void PerfEngine::open_plan() {
  trace::record::CaptureOptions options = setting_.capture;
  std::vector<const Source*> source_of_requests;
  for (const Source& source : parts_.sources()) {
    for (const Part& part : source.parts) options.events.push_back({.list = part.event});
    if (source.parts.empty()) options.events.push_back({.list = source.events});
    source_of_requests.resize(options.events.size(), &source);
  }
  plan_ = trace::record::make_plan(options);
  drop_repeated_events(plan_, [&](const trace::record::Event& event) {
    return setting_.has_spans ? source_of_requests[event.request]->word : 0;
  });

  std::vector<std::size_t> parts;  // The events of the present source, so far.
  for (std::size_t index = 0; index < plan_.events.size(); ++index) {
    trace::record::Event& event = plan_.events[index];
    if (event.is_tracker) continue;
    const Source& source = *source_of_requests[event.request];
    if (setting_.has_spans && source.word == 1) event.free_from_target();
    parts.push_back(index);
    if (parts.size() < source.parts.size()) continue;
    types_.push_back({&source, index, event.format});
    words_.push_back(source.word);
    if (!source.shown_as.empty()) event.name = source.shown_as;
    if (!source.parts.empty()) pairing_.add(plan_, parts, source);
    parts.clear();
  }
}

trace::record::Plan PerfEngine::attach(const Question& question, trace::model::Session& session) {
  // The condition of a span is about its beginning and its duration together.
  if (!question.where || question.spans) return plan_;
  for (std::size_t index = 0; index < types_.size(); ++index) {
    const Type& type = types_[index];
    trace::record::Event& event = plan_.events[type.event];
    // A part that is dropped would leave the others to be joined with those of another hit, and a
    // return that is dropped would count as one that never came.
    const probe::Tap* tap = type.source->tap;
    const bool counts_returns = tap != nullptr && tap->is_return && tap->plan.target->is_program();
    if (!event.tracepoint || is_split(*type.source) || counts_returns) continue;
    event.filter = kernel_filter(
        *question.where, session.types()[index],
        trace::format::read_declaration(type.stored, std::endian::native, sizeof(long)));
    event.is_filter_optional = true;
  }
  return plan_;
}

trace::data::Metadata PerfEngine::join(trace::record::Capture& capture) {
  capture_ = &capture;
  pairing_.learn_ids(capture.events().ids());
  return capture.metadata();
}

std::vector<std::string> PerfEngine::explain() const {
  std::vector<std::string> lines = {"engine: perf"};
  for (const trace::record::Event& event : plan_.events) {
    if (event.is_tracker) continue;
    lines.push_back(event.tracepoint ? event.tracepoint->text() : event.name);
    if (!event.filter.empty()) lines.back() += ", filtered in the kernel by " + event.filter;
  }
  return lines;
}

/// The events have just been turned on one after another, so a hit until now may lack some parts.
void PerfEngine::enable() {
  if (std::ranges::any_of(parts_.sources(), is_split)) gaps_.add(0, monotonic_now());
}

bool PerfEngine::is_hidden(const trace::data::Record& sample) const {
  const auto process = base::load<pid_t>(sample.data + trace::record::kSamplePidOffset);
  if (!std::ranges::binary_search(setting_.hidden_tasks, process)) return false;
  const trace::data::EventAttr& event = *capture_->metadata().event_of(sample);
  trace::data::Sample decoded;
  decode_sample(sample, event.attr, event.layout, decoded);
  return !is_in_interrupt(decoded.raw);
}

void PerfEngine::pass(const trace::data::Record& sample, const Deliver& deliver) {
  const std::optional<trace::data::Record> joined =
      pairing_.empty() ? sample : pairing_.pass(sample);
  if (joined && !is_hidden(*joined)) deliver(*joined);
}

void PerfEngine::conclude(trace::record::Accounts& accounts) {
  for (Type& type : types_) {
    const trace::record::Accounts::Tally& tally = accounts.by_event[type.event];
    type.unseen = tally.lost + tally.missed;
    const std::uint64_t unreturned = pairing_.unreturned(*type.source);
    if (unreturned <= type.unseen) continue;
    type.unseen += account_for_unreturned(*type.source->tap, unreturned - type.unseen, accounts);
  }
}

}  // namespace live
