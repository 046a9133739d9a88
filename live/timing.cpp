#include "live/timing.h"

#include <fmt/core.h>

#include "base/text.h"

namespace live {
namespace {

using trace::summary::SpanOptions;
using trace::summary::Spans;

StreamOptions with_spans(StreamOptions options, bool has_spans) {
  options.setting.has_spans = options.needs_all_cpus = has_spans;
  options.setting.needs_user_maps = options.setting.capture.sampling.stacks;
  return options;
}

}  // namespace

Timing::Timing(StreamOptions options, probe::Targets& targets, TimingOptions timing)
    : options_(std::move(timing)),
      stream_(
          with_spans(std::move(options), options_.to.has_value()), targets,
          [this](Subjects& subjects) { name(subjects); },
          [this](auto& session, const auto& words) { return ask(session, words); }),
      latency_(options_.slowest),
      tallies_(stream_.engine().tallies()),
      first_(&stream_.select(latency_)) {
  const bool is_in_kernel = tallies_ != nullptr && (!options_.to || tallies_->matches_spans());
  if (is_in_kernel) stream_.take_time();
  if (is_in_kernel || !options_.to) return;
  first_ = &spans_.emplace(stream_.session(), span_options(stream_.engine().words()),
                           stream_.gaps(), *first_);
}

void Timing::name(Subjects& subjects) const {
  if (!options_.to) return subjects.add(options_.from, Subjects::Reading::as_call);
  subjects.add(options_.from);
  subjects.add(*options_.to);
}

SpanOptions Timing::span_options(const std::vector<std::size_t>& words) const {
  SpanOptions spans;
  for (const std::size_t word : words) spans.begins.push_back(word == 0);
  for (const std::string& key : options_.keys) {
    const std::vector<std::string_view> sides = base::split(key, '=');
    spans.from_key.emplace_back(base::trim(sides.front()));
    spans.to_key.emplace_back(base::trim(sides.back()));
  }
  return spans;
}

Question Timing::ask(trace::model::Session& session, const std::vector<std::size_t>& words) const {
  if (!options_.to) return {.slowest = options_.slowest};
  trace::summary::Latency unused(0);
  const Spans checks_keys(session, span_options(words), {}, unused);
  return {.slowest = options_.slowest, .spans = span_options(words)};
}

void Timing::sample(const trace::model::Event& event) {
  if (tallies_ == nullptr || spans_) return first_->sample(event);
  if (tallies_->matches_spans()) {
    trace::model::Event beginning = event;
    beginning.duration = tallies_->header().duration;
    first_->sample(beginning);
  } else {
    first_->sample(event);
  }
  const trace::summary::Latency::Slowest& slowest = latency_.slowest();
  if (!slowest.empty() && slowest.size() == options_.slowest)
    tallies_->raise_floor(slowest.rbegin()->first);
}

void Timing::end() {
  if (spans_) unended_ = spans_->unended();
  if (tallies_ == nullptr || spans_) return;
  latency_.add(tallies_->durations());
  if (tallies_->matches_spans()) unended_ = tallies_->unended_spans();
}

std::uint64_t Timing::missed() {
  std::uint64_t missed = latency_.unpaired() + unended().missed();
  // A lost end leaves a beginning in doubt, which is counted already.
  const std::vector<std::size_t>& words = stream_.engine().words();
  for (std::size_t type = 0; type < words.size(); ++type) {
    if (words[type] == 0) missed += stream_.engine().unseen(type);
  }
  return missed;
}

std::vector<base::Diagnostic> Timing::warnings() const {
  const trace::summary::UnendedSpans spans = unended();
  std::vector<base::Diagnostic> warnings;
  if (spans.replaced > 0) {
    warnings.push_back(
        {.message = fmt::format("missed {} whose key was used again before the --to event",
                                base::counted(spans.replaced, "span")),
         .hint = "if those overlap, add a field to --key that tells them apart"});
  }
  if (spans.crowded_out > 0) {
    warnings.push_back(
        {.message = fmt::format("missed {}, since only {} can be open at once",
                                base::counted(spans.crowded_out, "span"), Spans::kCapacity),
         .hint = "narrow the target, or choose a --to that ends every span"});
  }
  return warnings;
}

}  // namespace live
