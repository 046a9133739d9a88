#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/scratch.h"
#include "trace/model/session.h"
#include "trace/record/plan.h"

namespace tests {

/// Made-up probes whose fields are all signed words, and samples of them as a ring would have them.
class Samples {
 public:
  Samples();

  /// Returns its index in the plan.
  std::size_t add_event(const std::string& name, const std::vector<std::string>& fields);
  [[nodiscard]] trace::record::Plan& plan() { return plan_; }
  [[nodiscard]] std::vector<std::vector<std::uint64_t>> ids() const;
  /// Of the plan as it is at the first call.
  [[nodiscard]] trace::model::Session& session();

  /// Valid until the next call.
  [[nodiscard]] trace::data::Record make(std::size_t event, std::uint64_t time,
                                         const std::vector<std::int64_t>& values, int pid = 7);

 private:
  Scratch tracefs_;
  trace::record::Plan plan_;
  std::optional<trace::data::Metadata> metadata_;
  std::optional<trace::model::Session> session_;
  trace::data::Block block_;
};

/// Keeps the fields and the duration of each event: "n=1 retval=2 in 30".
class Collected final : public trace::model::Consumer {
 public:
  void sample(const trace::model::Event& event) override;

  std::vector<std::string> lines;
};

}  // namespace tests
