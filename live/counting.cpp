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
  if (!interval && stream_.engine().tallies() != nullptr) stream_.take_time();
  return stream_.select(*this);
}

void Counting::sample(const trace::model::Event& event) {
  hist_.sample(event);
  const bpf::Tallies* tallies = stream_.engine().tallies();
  if (tallies == nullptr) return;
  if (const auto key = tallies->exemplar())
    kernel_keys_.try_emplace(std::string(*key), KernelKey{hist_.cell_of(event)});
}

void Counting::take_from_kernel() {
  // No machine makes enough hits in this time for the kernel's sums to wrap.
  constexpr std::chrono::seconds kLongestUnread(2);
  next_reading_ = Clock::now() + kLongestUnread;
  for (auto& [key, known] : kernel_keys_) {
    const bpf::Tallies::Total total = stream_.engine().tallies()->take(key, known.seen);
    if (total.count > 0 || total.sum != 0) hist_.add(known.cell, total.count, total.sum);
  }
}

void Counting::pause() {
  const Clock::time_point now = Clock::now();
  if (counts_.sum && now >= next_reading_) take_from_kernel();
  if (!interval_) return;
  if (!next_table_) next_table_ = now + *interval_;
  if (now < *next_table_) return;
  next_table_ = std::max(*next_table_ + *interval_, now);
  end();
}

void Counting::end() {
  take_from_kernel();
  report_(hist_.take_table());
}

}  // namespace live
