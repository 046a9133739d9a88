#pragma once
#include <vector>

#include "bpf/frame.h"
#include "bpf/kernel.h"
#include "probe/value/expr.h"

namespace bpf {

/// Knows which tasks are the target, and writes the code that asks.
///
/// A command, and all that it or a named task starts, are kept in a map by their task_struct. Three
/// small programs keep that up: at the command's exec, at each fork, and when a task is freed. So
/// nothing depends on a task's perf events, which a privileged exec takes away.
class Tasks {
 public:
  // What read_context() gives.
  static constexpr int kInTask = 0;
  static constexpr int kInSoftirq = 1;
  static constexpr int kInHardirq = 2;

  /// Attaches those programs, if the target needs them. All that is passed must outlive this.
  Tasks(const Job& job, Memory& memory, Kernel& kernel);

  /// Goes to `other` unless the running task's hits are wanted. `in_program` says that the code
  /// cannot run in an interrupt.
  void require_target(Frame& frame, bool is_everywhere, bool in_program, Label other);
  /// Leaves the running task's ids in r0: the process's in the high half, and the thread's below.
  /// They are those of our PID namespace, and 0 for a task outside it.
  void read_ids(Frame& frame);
  /// Leaves in r0 which kind of interrupt the probed code serves, if any.
  void read_context(Frame& frame);
  /// Runs `code` at a raw tracepoint for as long as this lives.
  void attach(const char* tracepoint, const Code& code);

 private:
  void learn_namespace();
  void follow_tasks();
  void name_tasks();
  [[nodiscard]] Code on_fork();
  [[nodiscard]] Code on_rename();
  [[nodiscard]] Code on_free();

  [[nodiscard]] probe::Expr member(probe::Expr pointer, const char* type, const char* name,
                                   unsigned size = 8);
  [[nodiscard]] probe::Expr pid_at(const probe::Expr& task, probe::Expr level, const char* name,
                                   unsigned size);
  [[nodiscard]] probe::Expr id_of(const probe::Expr& task);
  void require_followed(Frame& frame, Label other);

  const Job& job_;
  Memory& memory_;
  Kernel& kernel_;
  bool is_in_first_namespace_;
  Map followed_;  // By task_struct.
  Map named_;     // By twice the id, plus one for a thread.
  Map cgroup_;
  std::vector<base::Fd> links_;
};

}  // namespace bpf
