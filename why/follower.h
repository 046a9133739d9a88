#pragma once
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "live/stream.h"
#include "trace/model/column.h"
#include "trace/summary/gaps.h"
#include "trace/summary/pending.h"
#include "tracefs/editor.h"
#include "why/explain.h"

namespace why {

/// The probes on some functions: one event for their entries and branches, and one for the returns
/// of the roots.
class Probes {
 public:
  /// Adds them to `group`, and marks the nodes that the kernel took. Throws if it refuses a root.
  Probes(Functions& functions, const probe::Target& target, tracefs::Tracefs& tracefs,
         const std::string& group);

  [[nodiscard]] std::vector<std::string> events() const;
  /// By the number that each hit carries.
  [[nodiscard]] const std::deque<Site>& sites() const { return sites_; }
  [[nodiscard]] std::size_t refused() const { return refused_; }
  /// The callees that the kernel lets nobody probe.
  [[nodiscard]] const std::vector<std::string>& closed() const { return closed_; }

 private:
  void close(const Function& function, Functions& functions);
  std::optional<tracefs::Refusal> add(const Site& site, const std::string& value, bool is_return);

  const probe::Target& target_;
  tracefs::Editor editor_;
  std::string group_;
  std::deque<Site> sites_;
  std::size_t refused_ = 0;
  std::vector<std::string> closed_;
};

/// Gathers the hits of each call of a root, and explains those that fail.
class Follower final : public trace::model::Consumer {
 public:
  /// The event is the call's return.
  using Report = std::function<void(const trace::model::Event&, Failure, const Explanation&)>;

  /// `wanted` picks one result. All that is passed by reference must outlive this.
  Follower(live::Stream& stream, const Probes& probes, Lines& lines,
           std::optional<std::int64_t> wanted, Report report);

  void sample(const trace::model::Event& event) override;

  [[nodiscard]] std::uint64_t calls() const { return calls_; }

 private:
  struct OpenCall {
    std::uint64_t time = 0;
    std::vector<Hit> hits;
  };

  void finish(const trace::model::Event& event, const Hit& hit, std::vector<OpenCall>& open);
  const Explanation& explanation_for(const trace::model::Event& event, const std::vector<Hit>& hits,
                                     Failure failure, const std::string& doubt);

  live::Stream& stream_;
  const Probes& probes_;
  Lines& lines_;
  std::optional<std::int64_t> wanted_;
  Report report_;
  trace::model::Column site_, stack_, value_, ip_, thread_;
  trace::summary::Pending<std::uint64_t, std::vector<OpenCall>> threads_{1 << 12};
  trace::summary::Pending<std::string, Explanation> known_{1 << 10};
  std::uint64_t calls_ = 0;
};

}  // namespace why
