#pragma once
#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/data/sample.h"

namespace trace::record {

/// Reads the tracker's records for tasks whose hits cannot be seen.
///
/// An exec that changes a task's privileges makes the kernel take the task's events away. That
/// happens after the new name is set and before the program is mapped, and is reported as an exit:
///
///     an ordinary exec:   COMM (exec), MMAP2, MMAP2 ... EXIT
///     a privileged exec:  COMM (exec), EXIT
///
/// The task may change CPUs in between, and so rings. Therefore times are compared, and an exit is
/// judged one round later, when all that preceded it has been drained.
class TaskWatch {
 public:
  /// `tracker` is the event whose records these are.
  explicit TaskWatch(const perf_event_attr& tracker) : layout_(tracker) {}

  /// Takes whole records of any type.
  void see(std::string_view records);
  /// Says that every ring has been drained once more.
  void end_round();

  /// The names of the programs whose exec cost a task its events.
  [[nodiscard]] const std::set<std::string>& privileged() const { return privileged_; }
  /// The names of the 32-bit programs that ran.
  [[nodiscard]] const std::set<std::string>& compat() const { return compat_; }
  /// The records that LOST records have told of.
  [[nodiscard]] std::uint64_t lost() const { return lost_; }
  /// Whether any task has ended.
  [[nodiscard]] bool saw_exit() const { return saw_exit_; }

 private:
  /// The times are those of its latest record of each kind.
  struct History {
    std::string comm;
    std::uint64_t executed = 0;
    std::uint64_t mapped = 0;
    std::uint64_t exited = 0;
  };

  void judge_exit(pid_t thread);

  data::SampleLayout layout_;
  std::unordered_map<pid_t, History> threads_;
  std::vector<pid_t> exits_;          // Of this round.
  std::vector<pid_t> earlier_exits_;  // Of the round before.
  std::set<std::string> privileged_;
  std::set<std::string> compat_;
  std::uint64_t lost_ = 0;
  bool saw_exit_ = false;
};

}  // namespace trace::record
