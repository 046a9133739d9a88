#pragma once
#include <vector>

#include "bpf/hook.h"
#include "bpf/tasks.h"

namespace bpf {

/// Knows which tasks are inside the job's scope, and writes the code that asks.
///
/// A map has the stack pointer of each outermost call that is in flight, by its task and by whether
/// it runs in an interrupt. So an interrupt that comes meanwhile finds itself outside.
class Scope {
 public:
  /// Does nothing if the job has no scope. All that is passed must outlive this.
  Scope(const Job& job, Memory& memory, Tasks& tasks);

  /// Goes to `outside` unless the running task is inside.
  void require_inside(Frame& frame, bool in_program, Label outside);
  /// The program for the entry of one of the scope's functions, or for its return.
  [[nodiscard]] Code compile(const Hook& hook);

 private:
  void find_key(Frame& frame, bool in_program);
  /// Both take the caller's stack pointer from Frame::kTag.
  void enter(Frame& frame, bool in_program, Label done);
  void leave(Frame& frame, bool in_program, Label done);
  [[nodiscard]] Code on_system_call(bool is_entry);
  [[nodiscard]] Code on_free();

  Memory& memory_;
  Tasks& tasks_;
  Map inside_;
};

}  // namespace bpf
