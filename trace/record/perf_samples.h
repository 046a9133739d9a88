#pragma once
#include <cstdint>
#include <map>
#include <optional>

#include "trace/record/event_set.h"
#include "trace/record/plan.h"
#include "trace/record/probe_misses.h"
#include "trace/record/record_source.h"
#include "trace/record/ring_tally.h"

namespace trace::record {

/// The samples of a plan's perf events, and the count of those that did not arrive.
///
/// A full ring drops samples, and tells of that with a LOST record before the next one that fits.
/// The last losses have no such record, so they are asked for at the end: from the event itself
/// where the kernel has PERF_FORMAT_LOST, and otherwise as its count less its samples.
class PerfSamples : public RecordSource {
 public:
  /// Both must outlive this.
  PerfSamples(const Plan& plan, EventSet& events);

  [[nodiscard]] EventKinds kinds() const override;
  [[nodiscard]] std::vector<int> descriptors() const override;
  void check(Checks& checks) const override;
  void enable() override;
  void disable() override { events_.disable_samples(); }
  void drain(const Sink& sink) override;
  /// Hands over a LOST_SAMPLES for all that each event has lost.
  void settle(Accounts& accounts, const Sink& sink) override;

  /// All samples that a CPU's ring has lost, told of or not. It costs a call for each descriptor.
  [[nodiscard]] std::uint64_t lost_on(int cpu) const;
  /// Says that the LOST records so far have gone elsewhere than those that settle() will make.
  void forget_reported_losses();

 private:
  [[nodiscard]] bool losses_are_known(const Event& event) const;
  [[nodiscard]] std::uint64_t lost_by(const EventSet::Instance& instance, const Reading& reading,
                                      const RingTally& arrived) const;
  void settle_losses(Accounts& accounts, const Sink& sink);
  void advise_on_losses(Accounts& accounts) const;
  void settle_misses(Accounts& accounts) const;

  const Plan& plan_;
  EventSet& events_;
  bool kernel_counts_losses_;
  bool overwrites_;
  std::optional<ProbeMisses> misses_;
  std::map<int, RingTally> tallies_;        // By CPU.
  std::map<int, std::uint64_t> forgotten_;  // Losses, by CPU.
};

}  // namespace trace::record
