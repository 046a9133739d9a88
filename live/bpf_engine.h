#pragma once
#include <optional>
#include <string>
#include <vector>

#include "bpf/attachments.h"
#include "bpf/rings.h"
#include "bpf/tallies.h"
#include "live/engine.h"
#include "live/subjects.h"
#include "trace/summary/pending.h"

namespace live {

/// Runs BPF programs at each hit. They pick the tasks, pair, judge and count in the kernel, and
/// what they send comes out as the samples that the perf engine would give.
class BpfEngine : public Engine {
 public:
  /// Changes nothing in the kernel yet. Throws for a subject that BPF cannot take. All that is
  /// passed must outlive this.
  BpfEngine(const Subjects& subjects, const Setting& setting);

  /// Why the perf engine would answer better, if it would.
  [[nodiscard]] std::optional<std::string> drawback(const Question& question) const;

  [[nodiscard]] const trace::record::Plan& plan() const override { return plan_; }
  [[nodiscard]] const std::vector<std::size_t>& words() const override { return words_; }
  [[nodiscard]] trace::record::Plan attach(const Question& question,
                                           trace::model::Session& session) override;
  [[nodiscard]] trace::data::Metadata join(trace::record::Capture& capture) override;
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const override;
  [[nodiscard]] const std::vector<probe::Skipped>& refused() const override {
    return attachments_->refused();
  }
  [[nodiscard]] std::vector<std::string> explain() const override;
  void pass(const trace::data::Record& sample, const Deliver& deliver) override;
  [[nodiscard]] std::uint64_t ring_size() const override;
  [[nodiscard]] std::uint64_t lost_on(int cpu) const override { return memory_->state(cpu).lost; }
  [[nodiscard]] const bpf::Tallies* tallies() const override { return &*tallies_; }
  void conclude(trace::record::Accounts& /*accounts*/) override {}
  [[nodiscard]] std::uint64_t unseen(std::size_t type) const override { return unseen_[type]; }
  [[nodiscard]] std::uint64_t unjudged() const override;

  [[nodiscard]] trace::record::EventKinds kinds() const override { return kinds_; }
  [[nodiscard]] std::vector<int> descriptors() const override { return rings_->descriptors(); }
  void enable() override;
  void disable() override;
  void drain(const trace::record::Sink& sink) override { rings_->drain(sink); }
  void settle(trace::record::Accounts& accounts, const trace::record::Sink& sink) override;

 protected:
  /// For a further program that sends records. It is whole once attach() has made the tasks.
  [[nodiscard]] bpf::Workshop workshop() { return {job_, *memory_, kernel_, *tasks_, *scope_}; }

 private:
  void add_tracepoint(trace::record::Event event, const Subject& subject);
  void add_tap(const Subject& subject);
  void tell_name(const Deliver& deliver);
  void warn_of_misses(const std::map<std::size_t, std::uint64_t>& misses,
                      trace::record::Accounts& accounts);

  const Setting& setting_;
  trace::record::Plan plan_;
  std::vector<std::size_t> words_;
  trace::record::EventKinds kinds_;
  std::optional<std::string> drawback_;
  bpf::Job job_;
  bpf::Kernel kernel_;
  std::optional<bpf::Memory> memory_;
  std::optional<bpf::Tallies> tallies_;
  std::optional<bpf::Rings> rings_;
  std::optional<bpf::Tasks> tasks_;
  std::optional<bpf::Scope> scope_;
  std::optional<bpf::Attachments> attachments_;
  std::map<std::size_t, std::uint64_t> misses_;  // Before the run, and then of the run.
  std::vector<std::uint64_t> unseen_;
  std::uint64_t tracker_id_ = 0;
  trace::summary::Pending<std::uint32_t, std::string> names_{1 << 12};  // As told, by thread.
  trace::data::Block block_;
};

}  // namespace live
