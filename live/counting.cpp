#include "live/counting.h"

#include <algorithm>

namespace live {
namespace {

StreamOptions with_keys(StreamOptions options, const std::vector<std::string>& keys) {
  using trace::summary::Key;
  const auto has = [&](std::string_view name) { return std::ranges::count(keys, name) > 0; };
  options.setting.capture.sampling.stacks = has(Key::kStack) || has(Key::kKernelStack);
  options.setting.needs_user_maps = has(Key::kStack);
  return options;
}

}  // namespace

Counting::Counting(StreamOptions options, probe::Targets& targets,
                   const std::vector<std::string>& subjects, trace::summary::HistOptions counts)
    : counts_(std::move(counts)),
      stream_(
          with_keys(std::move(options), counts_.keys), targets,
          [&](Subjects& named) { named.add_all(subjects); },
          [&](trace::model::Session& session, const std::vector<std::size_t>& words) {
            // With nothing to count by, several events are at least told apart.
            if (counts_.keys.empty() && words.size() > 1) counts_.keys = {"$event"};
            const trace::summary::Hist checks_names(session, counts_);
            return Question{.counts = counts_};
          }),
      hist_(stream_.session(), counts_) {}

trace::model::Consumer& Counting::consumer(std::optional<std::chrono::milliseconds> interval,
                                           Report report) {
  interval_ = interval;
  report_ = std::move(report);
  return stream_.select(*this);
}

void Counting::sample(const trace::model::Event& event) {
  hist_.sample(event);
}

void Counting::pause() {
  if (!interval_) return;
  const Clock::time_point now = Clock::now();
  if (!next_table_) next_table_ = now + *interval_;
  if (now < *next_table_) return;
  next_table_ = std::max(*next_table_ + *interval_, now);
  end();
}

void Counting::end() {
  report_(hist_.take_table());
}

}  // namespace live
