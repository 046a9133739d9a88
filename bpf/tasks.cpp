#include "bpf/tasks.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>

#include "bpf/words.h"
#include "trace/record/system.h"

namespace bpf {
namespace {

using probe::Expr;

constexpr std::size_t kMaxFollowedTasks = 1 << 16;
constexpr ProgramKind kRawTracepoint{.type = BPF_PROG_TYPE_RAW_TRACEPOINT};

bool is_in_first_pid_namespace() {
  constexpr ino_t kFirstPidNamespace = 0xEFFF'FFFC;  // The kernel gives it this fixed inode.
  struct stat status {};
  return ::stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kFirstPidNamespace;
}

// The leaves of this file's expressions.
Expr running_task() {
  return probe::leaf(Expr::Kind::result);
}
Expr traced_task() {
  return probe::leaf(Expr::Kind::argument);
}

/// Leaves it in r0; 0 if it cannot be read.
void evaluate_about_tasks(Frame& frame, const Expr& word) {
  const auto leaves = [&](const Expr& leaf, Label /*fault*/) {
    if (leaf == running_task()) return frame.call(BPF_FUNC_get_current_task);
    if (leaf.kind == Expr::Kind::cpu) return frame.call(BPF_FUNC_get_smp_processor_id);
    frame.load(r0, {kContext});
  };
  const Label fault = frame.label();
  const Label done = frame.label();
  Words(frame, leaves, Words::Space::kernel).evaluate(word, fault);
  frame.jump(done);
  frame.place(fault);
  frame.move(r0, 0);
  frame.place(done);
}

/// For a kernel whose BTF has no variables.
Expr per_cpu_by_kallsyms(Kernel& kernel, const char* name, unsigned size) {
  using schema::Operator;
  const std::optional<std::uint64_t> variable = kernel.address_of(name, "");
  const std::optional<std::uint64_t> table = kernel.address_of("__per_cpu_offset", "");
  if (!variable || !table) {
    throw base::Error({.message = fmt::format("neither BTF nor kallsyms says where {} lies", name),
                       .hint = "it takes CONFIG_KALLSYMS_ALL, and kernel.kptr_restrict below 2"});
  }
  const Expr slot = binary(Operator::mul, probe::leaf(Expr::Kind::cpu), probe::constant(8));
  return probe::load(plus(probe::load(plus(slot, *table), 8), *variable), size);
}

base::Fd load_task_program(const Code& code) {
  base::Fd program = load_program(kRawTracepoint, code);
  if (!program) throw base::system_error(errno, "the kernel refuses a program that follows tasks");
  return program;
}

}  // namespace

Tasks::Tasks(const Job& job, Memory& memory, Kernel& kernel)
    : job_(job),
      memory_(memory),
      kernel_(kernel),
      is_in_first_namespace_(is_in_first_pid_namespace()) {
  if (!is_in_first_namespace_) learn_namespace();
  if (!job.target.cgroups.empty() && !job.target.cgroups.front().empty()) {
    cgroup_ = Map("cgroup", {BPF_MAP_TYPE_CGROUP_ARRAY, 4, 4, 1});
    const base::Fd folder = trace::record::open_cgroup(job.target.cgroups.front());
    const int first = 0;
    const int descriptor = folder.get();
    cgroup_.put(&first, &descriptor);
  }
  if (!job.target.is_system_wide()) follow_tasks();
}

Expr Tasks::member(Expr pointer, const char* type, const char* name, unsigned size) {
  return probe::load(plus(std::move(pointer), kernel_.offset_of(type, name)), size);
}

/// A task has a struct upid for its own namespace and for each that encloses it.
Expr Tasks::pid_at(const Expr& task, Expr level, const char* name, unsigned size) {
  const Expr first =
      plus(member(task, "task_struct", "thread_pid"), kernel_.offset_of("pid", "numbers"));
  const Expr distance =
      binary(schema::Operator::mul, std::move(level), probe::constant(kernel_.size_of("upid")));
  return member(binary(schema::Operator::add, first, distance), "upid", name, size);
}

/// Only a program can see where our namespace lies in the kernel, so one is run in this thread.
void Tasks::learn_namespace() {
  const Expr level = member(member(running_task(), "task_struct", "thread_pid"), "pid", "level", 4);
  Frame frame(memory_);
  evaluate_about_tasks(frame, level);
  frame.store(frame.control(offsetof(Control, pid_level)), r0);
  evaluate_about_tasks(frame, pid_at(running_task(), level, "ns", 8));
  frame.store(frame.control(offsetof(Control, pid_namespace)), r0);
  frame.leave(0);
  run_program(load_task_program(frame.finish()).get());
}

Expr Tasks::id_of(const Expr& task) {
  using schema::Operator;
  if (is_in_first_namespace_) return member(task, "task_struct", "pid", 4);
  const Expr level = probe::constant(memory_.shared().pid_level);
  const Expr depth = member(member(task, "task_struct", "thread_pid"), "pid", "level", 4);
  const Expr is_ours = binary(Operator::eq, pid_at(task, level, "ns", 8),
                              probe::constant(memory_.shared().pid_namespace));
  const Expr none = probe::constant(0);
  return select(binary(Operator::lt, depth, level), none,
                select(is_ours, pid_at(task, level, "nr", 4), none));
}

void Tasks::read_ids(Frame& frame) {
  if (is_in_first_namespace_) return frame.call(BPF_FUNC_get_current_pid_tgid);
  const Expr process = id_of(member(running_task(), "task_struct", "group_leader"));
  evaluate_about_tasks(frame, binary(schema::Operator::bit_or,
                                     binary(schema::Operator::shl, process, probe::constant(32)),
                                     id_of(running_task())));
}

void Tasks::follow_tasks() {
  followed_ = Map("tasks", {BPF_MAP_TYPE_HASH, 8, 8, kMaxFollowedTasks});
  if (job_.target.names_tasks()) name_tasks();
  attach("sched_process_free", on_free());
  attach("task_newtask", on_fork());
  if (!job_.target.names_tasks()) attach("task_rename", on_rename());
}

void Tasks::name_tasks() {
  const trace::record::Target& target = job_.target;
  named_ = Map("named", {BPF_MAP_TYPE_HASH, 8, 8, target.processes.size() + target.threads.size()});
  const auto add = [&](std::uint64_t key) { named_.put(&key, &key); };
  for (const pid_t task : target.processes)
    add(2 * std::uint64_t(trace::record::process_of(task).value_or(task)));
  for (const pid_t thread : target.threads) add(2 * std::uint64_t(thread) + 1);
}

void Tasks::attach(const char* tracepoint, const Code& code) {
  base::Fd link = link_directly(load_task_program(code).get(), tracepoint);
  if (!link) throw base::system_error(errno, fmt::format("cannot attach to {}", tracepoint));
  links_.push_back(std::move(link));
}

/// It runs in the parent. A new task that has the id of a named one shows that this one is gone.
Code Tasks::on_fork() {
  Frame frame(memory_);
  const Label done = frame.label();
  for (int is_thread = 0; named_ && is_thread < 2; ++is_thread) {
    evaluate_about_tasks(frame, id_of(traced_task()));
    frame.compute(Op::shl, r0, 1);
    frame.compute(Op::bit_or, r0, is_thread);
    frame.store(Frame::kMapKey, r0);
    frame.erase(named_, Frame::kMapKey);
  }
  require_followed(frame, done);
  frame.load(r0, {kContext});
  frame.store(Frame::kMapKey, r0);
  frame.update(followed_, Frame::kMapKey, Frame::kMapKey);
  frame.jump_if(r0, If::equal, 0, done);
  frame.move(r0, 1);
  frame.add_atomically(frame.control(offsetof(Control, untracked)), r0);
  frame.place(done);
  frame.leave(0);
  return frame.finish();
}

/// An exec gives a task its new name just where it turns on a perf event that waits for it.
Code Tasks::on_rename() {
  Frame frame(memory_);
  const Label done = frame.label();
  read_ids(frame);
  frame.compute(Op::shr, r0, 32);
  frame.jump_if(r0, If::equal, 0, done);
  frame.load(r2, frame.control(offsetof(Control, command)));
  frame.jump_if(r0, If::not_equal, r2, done);
  frame.store(frame.control(offsetof(Control, command)), 0);
  frame.call(BPF_FUNC_get_current_task);
  frame.store(Frame::kMapKey, r0);
  frame.store(frame.control(offsetof(Control, command_task)), r0);
  frame.update(followed_, Frame::kMapKey, Frame::kMapKey);
  frame.place(done);
  frame.leave(0);
  return frame.finish();
}

Code Tasks::on_free() {
  Frame frame(memory_);
  const Label is_another = frame.label();
  frame.load(r0, {kContext});
  frame.store(Frame::kMapKey, r0);
  frame.load(r2, frame.control(offsetof(Control, command_task)));
  frame.jump_if(r0, If::not_equal, r2, is_another);
  frame.store(frame.control(offsetof(Control, command_task)), 0);
  frame.place(is_another);
  frame.erase(followed_, Frame::kMapKey);
  frame.leave(0);
  return frame.finish();
}

void Tasks::require_followed(Frame& frame, Label other) {
  const Label is_followed = frame.label();
  const auto try_map = [&](const Map& map) {
    const Label absent = frame.label();
    frame.store(Frame::kMapKey, r0);
    frame.look_up(map, Frame::kMapKey, absent);
    frame.jump(is_followed);
    frame.place(absent);
  };
  if (!job_.target.processes.empty()) {
    read_ids(frame);
    frame.compute(Op::shr, r0, 32);
    frame.compute(Op::shl, r0, 1);
    try_map(named_);
  }
  if (!job_.target.threads.empty()) {
    read_ids(frame);
    frame.extend(r0, 4, false);
    frame.compute(Op::shl, r0, 1);
    frame.compute(Op::bit_or, r0, 1);
    try_map(named_);
  }
  frame.call(BPF_FUNC_get_current_task);
  frame.load(r1, frame.control(offsetof(Control, command_task)));
  frame.jump_if(r0, If::equal, r1, is_followed);
  try_map(followed_);
  frame.jump(other);
  frame.place(is_followed);
}

/// The kernel's preempt_count has a bit for a softirq that is being served, a count of hard
/// interrupts, and above that a count of NMIs. A probe that traps adds one to both counts. They lie
/// higher in a kernel that counts the nesting of NMIs apart.
void Tasks::read_context(Frame& frame) {
  constexpr int kServingSoftirq = 0x100;
  constexpr int kCountMask = 0xf;
  constexpr int kNmiMask = 0x7;  // The bit above may be the flag that asks for preemption.
  const int hard_shift = kernel_.variable("nmi_nesting") ? 24 : 16;
  const auto load_per_cpu = [&](std::uint32_t variable, std::uint32_t offset) {
    frame.point_at_variable(r1, variable);
    frame.call(BPF_FUNC_this_cpu_ptr);
    frame.load(r0, Address{r0} + offset, 4);
  };
  if (const auto count = kernel_.variable("__preempt_count")) {
    load_per_cpu(*count, 0);
  } else if (const auto hot = kernel_.variable("pcpu_hot")) {
    load_per_cpu(*hot, kernel_.offset_of("pcpu_hot", "preempt_count"));
  } else if (!kernel_.has_member("thread_info", "preempt_count")) {
    evaluate_about_tasks(frame, per_cpu_by_kallsyms(kernel_, "__preempt_count", 4));
  } else {
    // A task_struct starts with its thread_info.
    evaluate_about_tasks(frame, member(running_task(), "thread_info", "preempt_count", 4));
  }
  const Label done = frame.label();
  frame.move(r1, r0);
  frame.move(r2, r0);
  frame.move(r3, r0);
  frame.compute(Op::shr, r1, hard_shift);
  frame.compute(Op::bit_and, r1, kCountMask);
  frame.compute(Op::shr, r2, hard_shift + 4);
  frame.compute(Op::bit_and, r2, kNmiMask);
  frame.move(r0, kInHardirq);
  frame.jump_if(r1, If::above, r2, done);
  frame.move(r0, kInSoftirq);
  frame.jump_if(r3, If::any_bits, kServingSoftirq, done);
  frame.move(r0, kInTask);
  frame.place(done);
}

void Tasks::require_target(Frame& frame, bool is_everywhere, bool in_program, Label other) {
  if (followed_ && !is_everywhere) return require_followed(frame, other);
  if (cgroup_ && !is_everywhere) {
    frame.name_map(r1, cgroup_.fd());
    frame.move(r2, 0);
    frame.call(BPF_FUNC_current_task_under_cgroup);
    frame.jump_if(r0, If::not_equal, 1, other);
  }
  const Label is_hidden = frame.label();
  const Label is_wanted = frame.label();
  read_ids(frame);
  frame.compute(Op::shr, r0, 32);
  for (const pid_t process : job_.hidden_tasks) frame.jump_if(r0, If::equal, process, is_hidden);
  frame.jump(is_wanted);
  frame.place(is_hidden);
  if (in_program) {
    frame.jump(other);
  } else {
    read_context(frame);
    frame.jump_if(r0, If::equal, kInTask, other);
  }
  frame.place(is_wanted);
}

}  // namespace bpf
