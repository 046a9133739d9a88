#include "bpf/scope.h"

namespace bpf {
namespace {

constexpr std::size_t kMaxCallsInScope = 1 << 14;
constexpr Address kScopeContext = Frame::kMapKey + 8;  // The key's second word.

}  // namespace

Scope::Scope(const Job& job, Memory& memory, Tasks& tasks) : memory_(memory), tasks_(tasks) {
  if (job.scope.empty() && !job.is_scoped_by_system_calls) return;
  inside_ = Map("inside", {BPF_MAP_TYPE_HASH, 16, 8, kMaxCallsInScope});
  tasks.attach("sched_process_free", on_free());
  if (!job.is_scoped_by_system_calls) return;
  tasks.attach("sys_exit", on_system_call(false));
  tasks.attach("sys_enter", on_system_call(true));
}

void Scope::find_key(Frame& frame, bool in_program) {
  if (in_program) {
    frame.move(r0, Tasks::kInTask);
  } else {
    tasks_.read_context(frame);
  }
  frame.store(kScopeContext, r0);
  frame.call(BPF_FUNC_get_current_task);
  frame.store(Frame::kMapKey, r0);
}

void Scope::require_inside(Frame& frame, bool in_program, Label outside) {
  if (!inside_) return;
  find_key(frame, in_program);
  frame.look_up(inside_, Frame::kMapKey, outside);
}

/// A call that begins no deeper than the known one shows that this has ended unseen.
void Scope::enter(Frame& frame, bool in_program, Label done) {
  const Label is_outermost = frame.label();
  tasks_.require_target(frame, false, in_program, done);
  find_key(frame, in_program);
  frame.look_up(inside_, Frame::kMapKey, is_outermost);
  frame.load(r0, {r0});
  frame.load(r1, Frame::kTag);
  frame.jump_if(r1, If::below, r0, done);
  frame.place(is_outermost);
  frame.update(inside_, Frame::kMapKey, Frame::kTag);
  frame.jump_if(r0, If::equal, 0, done);
  frame.move(r0, 1);
  frame.add_atomically(frame.control(offsetof(Control, untracked)), r0);
}

void Scope::leave(Frame& frame, bool in_program, Label done) {
  require_inside(frame, in_program, done);
  frame.load(r0, {r0});
  frame.load(r1, Frame::kTag);
  frame.jump_if(r1, If::below, r0, done);
  frame.erase(inside_, Frame::kMapKey);
}

Code Scope::compile(const Hook& hook) {
  const arch::Architecture& machine = hook.target().architecture();
  Frame frame(memory_);
  const Label done = frame.label();
  frame.load(
      r0, {kContext, machine.saved_register_offset(machine.register_name(machine.stack_pointer))});
  if (!hook.is_return_probe()) frame.compute(Op::add, r0, machine.entry_stack_depth);
  frame.store(Frame::kTag, r0);
  if (hook.entry != nullptr) enter(frame, hook.in_program(), done);
  if (hook.event != nullptr) leave(frame, hook.in_program(), done);
  frame.place(done);
  frame.leave(0);
  return frame.finish();
}

Code Scope::on_system_call(bool is_entry) {
  Frame frame(memory_);
  const Label done = frame.label();
  frame.store(Frame::kTag, 0);
  // Like a program's code, these tracepoints never run in an interrupt.
  if (is_entry) {
    enter(frame, true, done);
  } else {
    leave(frame, true, done);
  }
  frame.place(done);
  frame.leave(0);
  return frame.finish();
}

/// A task can end inside the scope, and its task_struct then be given to another.
Code Scope::on_free() {
  Frame frame(memory_);
  frame.load(r0, {kContext});
  frame.store(Frame::kMapKey, r0);
  frame.store(kScopeContext, Tasks::kInTask);
  frame.erase(inside_, Frame::kMapKey);
  frame.leave(0);
  return frame.finish();
}

}  // namespace bpf
