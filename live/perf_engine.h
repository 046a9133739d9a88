#pragma once
#include <vector>

#include "live/engine.h"
#include "live/pairing.h"
#include "live/probe_parts.h"

namespace live {

/// Takes each hit as a perf sample of a tracefs event. The kernel applies what it can of the
/// condition; pairing and counting happen here.
class PerfEngine final : public Engine {
 public:
  /// Adds the subjects' probes. All that is passed must outlive this.
  PerfEngine(const std::vector<Subject>& subjects, const Setting& setting,
             trace::summary::Gaps& gaps);

  [[nodiscard]] const trace::record::Plan& plan() const override { return plan_; }
  [[nodiscard]] const std::vector<std::size_t>& words() const override { return words_; }
  [[nodiscard]] trace::record::Plan attach(const Question& question,
                                           trace::model::Session& session) override;
  [[nodiscard]] trace::data::Metadata join(trace::record::Capture& capture) override;
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const override {
    return parts_.warnings();
  }
  [[nodiscard]] const std::vector<probe::Skipped>& refused() const override {
    return parts_.refused();
  }
  [[nodiscard]] std::vector<std::string> explain() const override;
  void pass(const trace::data::Record& sample, const Deliver& deliver) override;
  [[nodiscard]] std::uint64_t ring_size() const override { return capture_->events().ring_size(); }
  [[nodiscard]] std::uint64_t lost_on(int cpu) const override {
    return capture_->samples().lost_on(cpu);
  }
  void conclude(trace::record::Accounts& accounts) override;
  [[nodiscard]] std::uint64_t unseen(std::size_t type) const override {
    return types_[type].unseen;
  }

  // The capture drains the plan's events by itself.
  [[nodiscard]] trace::record::EventKinds kinds() const override { return {}; }
  [[nodiscard]] std::vector<int> descriptors() const override { return {}; }
  void enable() override;
  void disable() override {}
  void drain(const trace::record::Sink& /*sink*/) override {}
  void settle(trace::record::Accounts& /*accounts*/, const trace::record::Sink& /*sink*/) override {
  }

 private:
  /// An event that is shown.
  struct Type {
    const Source* source = nullptr;
    std::size_t event = 0;  // In the plan.
    std::string stored;     // Its format before other parts were joined to it.
    std::uint64_t unseen = 0;
  };

  void open_plan();
  [[nodiscard]] bool is_hidden(const trace::data::Record& sample) const;

  const Setting& setting_;
  trace::summary::Gaps& gaps_;
  ProbeParts parts_;
  Pairing pairing_{gaps_};
  trace::record::Plan plan_;
  std::vector<Type> types_;
  std::vector<std::size_t> words_;
  trace::record::Capture* capture_ = nullptr;
};

}  // namespace live
