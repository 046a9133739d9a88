#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "live/stream.h"
#include "trace/model/column.h"
#include "trace/summary/gaps.h"
#include "trace/summary/pending.h"
#include "why/explain.h"
#include "why/inquiry.h"

namespace why {

/// Gathers the hits of each call of the function in question, and explains those that fail. The
/// stream must have the events of the inquiry's Probes.
class Follower final : public trace::model::Consumer {
 public:
  /// The event is the call's return.
  using Report = std::function<void(const trace::model::Event&, Failure, const Explanation&)>;

  /// `wanted` picks one result. All that is passed by reference must outlive this.
  Follower(live::Stream& stream, Inquiry& inquiry, std::optional<std::int64_t> wanted,
           Report report);

  void sample(const trace::model::Event& event) override;

  [[nodiscard]] std::uint64_t calls() const { return calls_; }

 private:
  struct OpenCall {
    std::uint64_t time = 0;
    std::vector<Hit> hits;
  };

  [[nodiscard]] bool ends(const OpenCall& call, const trace::model::Event& event, const Hit& hit);
  void finish(const trace::model::Event& event, const Hit& hit, std::vector<OpenCall>& open);
  const Explanation& explanation_for(const trace::model::Event& event, const std::vector<Hit>& hits,
                                     Failure failure, const std::string& doubt);

  live::Stream& stream_;
  Inquiry& inquiry_;
  std::optional<std::int64_t> wanted_;
  Report report_;
  trace::model::Column point_, stack_, value_, stack_top_, ip_, thread_;
  trace::summary::Pending<std::uint64_t, std::vector<OpenCall>> threads_{1 << 12};
  trace::summary::Pending<std::string, Explanation> known_{1 << 10};
  std::uint64_t calls_ = 0;
};

}  // namespace why
