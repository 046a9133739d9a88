#include "trace/analysis/schedule.h"

namespace trace::analysis {
namespace {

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

void Schedule::switch_tasks(const Hit& hit) {
  model::Machine& machine = session().machine();
  const std::int32_t cpu = hit.event.cpu;
  now_ = hit.event.time;
  Run& current = running_[cpu];
  if (current.tid != hit.id(0)) current = {};
  current.cpu = cpu;
  current.tid = hit.id(0);
  current.comm = machine.intern(hit.text(1));
  current.end = now_;
  current.state = state_letter(hit.number(2));
  run_ended(current);
  if (current.state == 'X' || current.state == 'Z') {
    waiting_.erase(current.tid);
  } else if (current.tid != 0) {
    // A wake-up that came while it still ran has had its effect.
    waiting_[current.tid] = {.left_at = now_, .ready_at = current.state == 'R' ? now_ : 0};
  }

  const auto waited = waiting_.extract(hit.id(3));
  current = waited ? waited.mapped() : Run();
  current.cpu = cpu;
  current.tid = hit.id(3);
  current.comm = machine.intern(hit.text(4));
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
