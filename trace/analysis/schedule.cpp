#include "trace/analysis/schedule.h"

namespace trace::analysis {
namespace {

/// The fields that are asked of sched_switch.
enum SwitchField : std::size_t { kPrevPid, kPrevComm, kPrevState, kNextPid, kNextComm };

/// One bit is set, in this order; a higher one says that the task was preempted.
char state_letter(std::uint64_t state) {
  constexpr std::string_view kLetters = "SDTtXZPI";
  const auto bit = static_cast<std::size_t>(std::countr_zero(state));
  return bit < kLetters.size() ? kLetters[bit] : 'R';
}

}  // namespace

void Schedule::begin() {
  require(
      follow("sched:sched_switch", {"prev_pid", "prev_comm", "prev_state", "next_pid", "next_comm"},
             [this](const Hit& hit) { switch_tasks(hit); }),
      "sched:sched_switch events");
  // sched_waking is always on the waker's CPU, and no later than sched_wakeup.
  const auto on_wake = [this](const Hit& hit) { wake(hit); };
  if (!follow("sched:sched_waking", {"pid"}, on_wake))
    follow("sched:sched_wakeup", {"pid"}, on_wake);
  follow("sched:sched_wakeup_new", {"pid"}, on_wake);
}

void Schedule::wake(const Hit& hit) {
  now_ = hit.event.time;
  Run& next = waiting_[hit.id(0)];
  if (next.ready_at != 0) return;
  next.ready_at = now_;
  next.waker = hit.event;
}

/// A Run is filled in three steps: its task leaves a CPU and waits, is woken, and gets a CPU. So a
/// switch ends one run, begins the wait for that task's next, and starts another task's.
void Schedule::switch_tasks(const Hit& hit) {
  model::Machine& machine = session().machine();
  const std::int32_t cpu = hit.event.cpu;
  now_ = hit.event.time;
  Run& current = running_[cpu];
  if (current.tid != hit.id(kPrevPid)) current = {};  // Its start was not recorded.
  current.cpu = cpu;
  current.tid = hit.id(kPrevPid);
  current.comm = machine.intern(hit.text(kPrevComm));
  current.end = now_;
  current.state = state_letter(hit.number(kPrevState));
  run_ended(current);
  if (current.state == 'X' || current.state == 'Z') {
    waiting_.erase(current.tid);
  } else if (current.tid != 0) {
    // A wake-up that came while it still ran has had its effect.
    waiting_[current.tid] = {.left_at = now_, .ready_at = current.state == 'R' ? now_ : 0};
  }

  const auto waited = waiting_.extract(hit.id(kNextPid));
  current = waited ? waited.mapped() : Run();
  current.cpu = cpu;
  current.tid = hit.id(kNextPid);
  current.comm = machine.intern(hit.text(kNextComm));
  current.start = now_;
  run_started(current);
}

void Schedule::lost(const model::Loss& loss) {
  waiting_.clear();
  running_.erase(loss.cpu);
}

void Schedule::end() {
  for (auto& [cpu, run] : running_) {
    run.end = now_;
    if (run.end > run.start) run_ended(run);
  }
  pause();
}

}  // namespace trace::analysis
