#pragma once
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "why/collector.h"
#include "why/explain.h"
#include "why/inquiry.h"
#include "why/wishes.h"

namespace why {

/// Goes from a failure in the kernel down to its line, by as many runs as that takes. Each run has
/// the probes that the one before it has shown to be needed.
///
///     do {
///       Stream stream(..., [&](Subjects& subjects) { descent.name(subjects); });
///       stream.run(descent.begin(stream), ...);
///       descent.conclude(...);
///     } while (descent.wants_more());
class Descent {
 public:
  /// One failure that is being explained.
  struct Case {
    FailedCall call;  // As it first came.
    Explanation explanation;
    bool is_open = true;       // More runs may tell more.
    bool has_recurred = true;  // In the last run.

    // By these it is known again.
    std::uint64_t entry = 0;
    std::uint64_t function = 0;
    std::size_t ordinal = 0;  // Among the failures that look like it.
    bool is_routine = false;
    std::set<std::uint64_t> witnesses;  // Functions that have returned the error on its way.
    Suspects suspects;
    unsigned runs_for_because = 0;
  };
  /// Failed system calls of one kind.
  struct Tally {
    FailedCall first;
    std::size_t count = 0;
    Rank rank = Rank::routine;
    bool is_chosen = false;
  };

  /// With no function in `question`, any system call may be the failure. `command` is empty for a
  /// target that is running already. `targets` must outlive this.
  Descent(const Question& question, std::optional<trace::format::Expression> where,
          std::vector<std::string> command, std::size_t max_cases, probe::Targets& targets);

  /// What the coming run probes: "38655 functions", "12 functions and 3 branches".
  [[nodiscard]] std::string describe_probes() const;
  void name(live::Subjects& subjects);
  [[nodiscard]] trace::model::Consumer& begin(live::Stream& stream);
  /// The stream's session must still exist.
  void conclude(bool has_command_failed);
  [[nodiscard]] bool wants_more() const;

  [[nodiscard]] bool is_about_system_calls() const { return system_calls_.has_value(); }
  /// "mount", "vfs_read" or "system call".
  [[nodiscard]] const std::string& subject() const { return subject_; }
  [[nodiscard]] const std::vector<Case>& cases() const { return cases_; }
  // These are of the first run.
  [[nodiscard]] const std::vector<Tally>& tallies() const { return tallies_; }
  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  [[nodiscard]] std::uint64_t unjudged() const { return unjudged_; }
  [[nodiscard]] probe::Warnings take_warnings() { return std::exchange(warnings_, {}); }

 private:
  void make_probes();
  [[nodiscard]] bool is_wanted(const Observation& observation) const;
  void look_for_end(live::Stream& stream, const Observation* latest);
  void add_case(const Observation& observation);
  void choose_system_call(bool has_command_failed);
  void choose_calls();
  [[nodiscard]] const Observation* find_again(const Case& known) const;
  void examine(Case& known, const Observation& observation);
  void find_because(Case& known, ReturnedCalls& calls, const Lead::Link& link);

  probe::Targets& targets_;
  probe::Warnings warnings_;
  std::optional<trace::format::Expression> where_;
  std::vector<std::string> command_;
  std::size_t max_cases_;
  KernelCode kernel_;
  Functions functions_;
  Wishes wishes_;
  std::optional<Root> root_;
  Criterion criterion_;
  std::optional<SystemCalls> system_calls_;
  std::string subject_ = "system call";
  bool is_picked_ = false;  // The user has said which failures count.
  bool sweeps_all_ = false;

  // Of the present run.
  Watched watched_;
  std::unique_ptr<Probes> probes_;
  std::unique_ptr<Collector> collector_;
  std::optional<std::chrono::steady_clock::time_point> end_at_;
  std::vector<const Observation*> chosen_;

  unsigned runs_ = 0;
  std::vector<Case> cases_;
  std::vector<Tally> tallies_;
  std::uint64_t calls_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t unjudged_ = 0;
};

}  // namespace why
