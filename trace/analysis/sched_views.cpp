#include "trace/analysis/sched_views.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace trace::analysis {
namespace {

using format::Sheet;

constexpr std::int32_t kMaxCpus = 8192;

Sheet::Cell duration(const std::optional<std::uint64_t>& time) {
  return time ? Sheet::Cell(Sheet::Duration{*time}) : Sheet::Cell();
}

Sheet::Cell moment(std::uint64_t time) {
  return time != 0 ? Sheet::Cell(Sheet::Moment{time}) : Sheet::Cell();
}

std::optional<std::uint64_t> time_if_known(std::uint64_t time) {
  return time != 0 ? std::optional(time) : std::nullopt;
}

void begin_json_of_run(format::JsonWriter& json, std::uint64_t time, const Run& run) {
  json.begin_object().member("time", time_if_known(time)).member("cpu", run.cpu);
  json.member("tid", run.tid).member("comm", *run.comm);
}

}  // namespace

SchedLatency::Task& SchedLatency::task_of(const Run& run) {
  Task& task = tasks_[run.tid];
  task.tid = run.tid;
  task.comm = run.comm;
  return task;
}

void SchedLatency::run_started(const Run& run) {
  if (run.tid == 0) return;
  Task& task = task_of(run);
  ++task.switches;
  if (!run.delay()) return;
  if (*run.delay() >= task.delays.most) task.worst = run;
  task.delays.add(*run.delay());
}

void SchedLatency::run_ended(const Run& run) {
  if (run.tid != 0) task_of(run).runtime += run.length().value_or(0);
}

Findings SchedLatency::findings(Order order) const {
  std::vector<const Task*> tasks;
  tasks.reserve(tasks_.size());
  for (const auto& [tid, task] : tasks_) tasks.push_back(&task);
  std::ranges::stable_sort(tasks, std::greater(), [&](const Task* task) {
    if (order == Order::max) return task->delays.most;
    if (order == Order::avg) return task->delays.mean();
    return order == Order::runtime ? task->runtime : task->switches;
  });
  Findings result{"tasks",
                  Sheet({{"comm", "Task"},
                         {"tid", "Tid"},
                         {"runtime", "Runtime"},
                         {"switches", "Switches"},
                         {"total_delay", "Total delay"},
                         {"avg_delay", "Avg delay"},
                         {"max_delay", "Max delay"},
                         {"max_delay_start", "Max delay start"},
                         {"max_delay_end", "Max delay end"}}),
                  session().lost()};
  std::uint64_t runtime = 0;
  std::uint64_t switches = 0;
  for (const Task* task : tasks) {
    const Durations& delays = task->delays;
    const auto if_any = [&](std::uint64_t time) {
      return duration(delays.count > 0 ? std::optional(time) : std::nullopt);
    };
    result.rows.add({*task->comm, std::int64_t{task->tid}, Sheet::Duration{task->runtime},
                     task->switches, if_any(delays.total), if_any(delays.mean()),
                     if_any(delays.most), moment(task->worst.ready_at), moment(task->worst.start)});
    runtime += task->runtime;
    switches += task->switches;
  }
  result.add_total({"runtime", "Total runtime"}, Sheet::Duration{runtime});
  result.add_total({"switches", "Total switches"}, switches);
  return result;
}

void SchedPrinter::lost(const model::Loss& loss) {
  Schedule::lost(loss);
  if (as_json_) {
    format::JsonWriter json(out_);
    json.begin_object().member("time", time_if_known(loss.time));
    json.member("cpu", loss.cpu >= 0 ? std::optional(loss.cpu) : std::nullopt);
    json.member("lost", loss.count).end_object().end_line();
  } else {
    out_.add(fmt::format("{:>15} lost {}\n", Sheet::text(moment(loss.time)),
                         base::counted(loss.count, "event")));
  }
}

void SchedHistory::begin() {
  Schedule::begin();
  if (as_json_) return;
  out_.add(fmt::format("{:>15} {:>6}  {:<26} {:>13} {:>13} {:>13}  State\n", "Time", "CPU", "Task",
                       "Wait time", "Delay", "Run time"));
}

void SchedHistory::run_ended(const Run& run) {
  if (as_json_) {
    format::JsonWriter json(out_);
    begin_json_of_run(json, run.end, run);
    json.member("wait", run.wait()).member("delay", run.delay()).member("runtime", run.length());
    json.member("state", std::string_view(&run.state, 1)).end_object().end_line();
  } else {
    const std::string task =
        run.tid == 0 ? "<idle>" : fmt::format("{}[{}]", base::printable(*run.comm), run.tid);
    out_.add(fmt::format("{:>15} [{:04}]  {:<26} {:>13} {:>13} {:>13}  {}\n",
                         Sheet::text(moment(run.end)), run.cpu, task,
                         Sheet::text(duration(run.wait())), Sheet::text(duration(run.delay())),
                         Sheet::text(duration(run.length())), run.state));
  }
  out_.flush_if_full();
}

void SchedMap::run_started(const Run& run) {
  if (run.cpu < 0 || run.cpu >= kMaxCpus) return;
  out_.flush_if_full();
  if (as_json_) {
    format::JsonWriter json(out_);
    begin_json_of_run(json, run.start, run);
    return json.end_object().end_line();
  }
  // Tasks are called A0 to Z0, then A1 and so on, in the order in which they first run.
  constexpr std::size_t kLetters = 26;
  names_.try_emplace(0, ".");
  const std::size_t number = names_.size() - 1;
  const auto [name, is_new] = names_.try_emplace(
      run.tid, fmt::format("{:c}{}", 'A' + number % kLetters, number / kLetters));
  cpus_.resize(std::max<std::size_t>(cpus_.size(), run.cpu + 1));
  cpus_[run.cpu] = name->second;
  for (const std::string& cpu : cpus_)
    out_.add(fmt::format("{}{:<3}", &cpu == &cpus_[run.cpu] ? '*' : ' ', cpu));
  out_.add(fmt::format(" {:>15} secs", Sheet::text(moment(run.start))));
  if (is_new)
    out_.add(fmt::format(" {} => {}:{}", name->second, base::printable(*run.comm), run.tid));
  out_.add('\n');
}

}  // namespace trace::analysis
