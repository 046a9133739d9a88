#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "trace/summary/pending.h"
#include "why/explain.h"
#include "why/failed_call.h"
#include "why/inquiry.h"

namespace why {

/// Gathers the hits of each call of an inquiry's function, and explains those that fail.
class Follower final : public trace::model::Consumer {
 public:
  using Report = std::function<void(const FailedCall&, const Explanation&)>;

  /// The stream has the inquiry's probes. Both must outlive this.
  Follower(live::Stream& stream, Inquiry& inquiry,
           const std::optional<trace::format::Expression>& where, Report report);

  void sample(const trace::model::Event& event) override;

  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  /// The failures for which --where was unknown.
  [[nodiscard]] std::uint64_t unjudged() const { return unjudged_; }

 private:
  /// The hits of one call so far, from its entry on.
  using OpenCall = std::vector<Hit>;

  [[nodiscard]] Trail take_trail(const Hit& exit, std::vector<OpenCall>& open);
  void finish(const trace::model::Event& event, const Hit& exit, const Trail& trail);
  [[nodiscard]] Explanation explanation_for(const trace::model::Event& event, const Trail& trail,
                                            FollowedFunction& root, const Failure& failure);

  live::Stream& stream_;
  Inquiry& inquiry_;
  CallFilter filter_;
  Report report_;
  const trace::model::Column thread_;
  trace::summary::Pending<std::uint64_t, std::vector<OpenCall>> threads_{1 << 12};
  trace::summary::Pending<std::string, Explanation> known_{1 << 10};
  std::uint64_t calls_ = 0;
  std::uint64_t unjudged_ = 0;
};

}  // namespace why
