#pragma once
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "trace/summary/pending.h"
#include "why/failed_call.h"
#include "why/probes.h"
#include "why/ranking.h"
#include "why/system_calls.h"

namespace why {

/// A failing call, with all that the probes saw of it.
struct Observation {
  FailedCall call;
  const KernelCode::Symbol* function = nullptr;  // That has failed. Null if there is no such.
  std::uint64_t entry = 0;                       // The function of its system call, or the same.
  Trail trail;
  std::size_t said_before = 0;  // Bytes that its process had written to standard error.
};

/// Keeps the failing calls of one run in the kernel, within bounds.
class Collector final : public trace::model::Consumer {
 public:
  struct Options {
    const Criterion* criterion = nullptr;
    /// Set if calls end with a system call, and not with the root's return.
    SystemCalls* system_calls = nullptr;
    bool has_root = false;
    ResultType root_result;
    std::optional<trace::format::Expression> where;
    std::function<bool(const Observation&)> is_wanted;
    /// Is called for each that is kept, and between them with null.
    std::function<void(const Observation*)> on_progress;
  };

  /// The functions through which netlink hands a message to its receiver.
  static constexpr std::array kNetlinkReceivers = {"rtnetlink_rcv_msg", "genl_rcv_msg"};

  /// All that is passed must outlive this.
  Collector(live::Stream& stream, const Probes& probes, KernelCode& kernel, Options options);

  void sample(const trace::model::Event& event) override;
  void pause() override;

  /// In the order of time. Old ones may be missing, or lack their hits.
  [[nodiscard]] const std::deque<Observation>& kept() const { return kept_; }
  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  [[nodiscard]] std::uint64_t unjudged() const { return unjudged_; }
  /// What its process has written to standard error since.
  [[nodiscard]] std::string_view complaint_after(const Observation& observation);

 private:
  struct Thread {
    std::vector<Hit> hits;
    std::uint64_t since = 0;  // The end of its last system call.
    bool has_overflowed = false;
    // From the root's return, for the end of its system call.
    bool has_returned = false;
    std::optional<bool> is_selected;
    std::vector<Variable> fields;
  };
  struct Complaint {
    std::string text;
    std::size_t dropped = 0;
  };

  void add_hit(Thread& thread, Hit hit);
  [[nodiscard]] Trail trail_of(const Thread& thread, std::uint64_t top, std::uint64_t since,
                               std::uint64_t until) const;
  void end_call(const trace::model::Event& event, Thread& thread);
  void end_system_call(const trace::model::Event& event, const Thread& thread);
  [[nodiscard]] const Hit* netlink_error(const Thread& thread) const;
  void keep(Observation observation, std::optional<bool> is_selected);

  live::Stream& stream_;
  const Probes& probes_;
  KernelCode& kernel_;
  Options options_;
  CallFilter filter_;
  const trace::model::Column thread_id_;
  trace::summary::Pending<std::uint64_t, Thread> threads_{1 << 10};
  trace::summary::Pending<std::int32_t, Complaint> complaints_{1 << 8};
  /// A running task's call that began earlier may have made hits before the run was on.
  std::uint64_t covered_since_ = 0;
  std::size_t open_hits_ = 0;
  std::deque<Observation> kept_;
  std::size_t kept_hits_ = 0;
  std::uint64_t calls_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t unjudged_ = 0;
};

}  // namespace why
