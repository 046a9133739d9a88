#include "trace/analysis/timechart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "trace/format/svg.h"

namespace trace::analysis {
namespace {

using format::Sheet;
using format::xml_text;

constexpr std::uint32_t kLeftIdle = UINT32_MAX;
constexpr double kLabels = 170;  // The width of the column of names, which the time axis follows.
constexpr std::size_t kLabelLetters = 23;
constexpr double kRightMargin = 20;
constexpr double kLetterWidth = 6.7;
constexpr std::size_t kTop = 84;
constexpr std::size_t kCpuHeight = 34;
constexpr std::size_t kTaskHeight = 20;
constexpr std::size_t kBarHeight = 16;
constexpr std::size_t kBaseline = 12;  // From the top of a lane to that of its text.
constexpr std::size_t kLaneGap = 4;
constexpr std::size_t kSectionGap = 10;

constexpr std::string_view kStyle =
    ".run{fill:#7fb2e5}.ready{fill:#f2b440}.blocked{fill:#e06c5f}.idle{fill:#3b9c6b}"
    ".lane{fill:#f3f3f3}.grid{stroke:#ddd}.wake{stroke:#444;stroke-width:.6;stroke-opacity:.3}"
    ".frequency{fill:none;stroke:#8a3ffc}text{pointer-events:none}";

/// Draws on a time axis. What would only cover the last mark of its kind is left out, so the
/// picture's size is bounded by its pixels.
class Canvas {
 public:
  Canvas(std::uint64_t first, std::uint64_t last, double width)
      : first_(first),
        span_(static_cast<double>(std::max<std::uint64_t>(elapsed(first, last), 1))),
        right_(width - kRightMargin) {}

  [[nodiscard]] double x(std::uint64_t time) const {
    return kLabels + static_cast<double>(elapsed(first_, time)) / span_ * (right_ - kLabels);
  }

  void lane(std::size_t y, std::size_t height, std::string_view label) {
    svg += fmt::format(
        R"(<rect class="lane" x="{}" y="{}" width="{}" height="{}"/><text x="8" y="{}">{}</text>)"
        "\n",
        kLabels, y, right_ - kLabels, height, y + kBaseline,
        xml_text(format::shortened(label, kLabelLetters)));
  }

  void bar(std::string_view kind, std::size_t y, std::size_t height, std::uint64_t start,
           std::uint64_t end, std::string_view label, bool shows_label = false) {
    double& reached = reached_[{kind, y}];
    if (start == 0 || x(end) <= reached) return;
    constexpr double kThinnest = 0.2;
    const double width = std::max(x(end) - x(start), kThinnest);
    reached = x(start) + width;
    svg += fmt::format(
        R"(<rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}: {} from {}</title></rect>)"
        "\n",
        kind, x(start), y, width, height, xml_text(label),
        Sheet::text(Sheet::Duration{elapsed(start, end)}), Sheet::text(Sheet::Moment{start}));
    if (!shows_label || label.empty()) return;
    constexpr std::size_t kShortestAbbreviation = 6;
    const std::string text =
        format::shortened(label, static_cast<std::size_t>(width / kLetterWidth));
    if (text != label && text.size() < kShortestAbbreviation) return;
    svg += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)"
                       "\n",
                       x(start) + 1, y + kBaseline, xml_text(text));
  }

  void wake_up(std::uint64_t time, std::size_t from, std::size_t to) {
    constexpr double kPixelsForEach = 10;
    if (!wake_ups_.emplace(std::lround(x(time) / kPixelsForEach), to).second) return;
    svg += fmt::format(
        R"(<path class="wake" d="M{0:.1f} {1}V{2}"/><circle cx="{0:.1f}" cy="{2}" r="1.5"/>)"
        "\n",
        x(time), from + kBarHeight / 2, to + kBarHeight / 2);
  }

  /// In nanoseconds: the first of 1, 2, 5 and 10 times a power of ten that leaves room for a label.
  [[nodiscard]] double tick_step() const {
    constexpr double kWantedPixels = 100;
    constexpr double kLeastPixels = 80;
    const double time_per_pixel = span_ / (right_ - kLabels);
    const double power = std::pow(10, std::floor(std::log10(kWantedPixels * time_per_pixel)));
    for (const double factor : {1, 2, 5}) {
      if (factor * power >= kLeastPixels * time_per_pixel) return factor * power;
    }
    return 10 * power;
  }

  void axis(std::size_t bottom) {
    const double step = tick_step();
    for (int tick = 0; tick * step <= span_; ++tick) {
      svg += fmt::format(
          R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4:g} ms</text>)"
          "\n",
          kLabels + tick * step / span_ * (right_ - kLabels), kTop - 6, bottom, kTop - 10,
          tick * step / 1e6);
    }
  }

  void legend() {
    double at = kLabels;
    for (const auto& [kind, label] : {std::pair<const char*, std::string_view>{"run", "running"},
                                      {"ready", "waiting for a CPU"},
                                      {"blocked", "blocked"},
                                      {"idle", "idle state, taller if deeper"},
                                      {"frequency", "frequency"}}) {
      svg += fmt::format(
          R"(<rect class="{}" x="{}" y="40" width="12" height="12"/><text x="{}" y="50">{}</text>)"
          "\n",
          kind, at, at + 16, label);
      at += 36 + kLetterWidth * static_cast<double>(label.size());
    }
    svg += fmt::format(
        R"(<circle cx="{}" cy="46" r="1.5"/><text x="{}" y="50">woken, by the line's other end</text>)"
        "\n",
        at + 6, at + 16);
  }

  std::string svg;

 private:
  std::uint64_t first_;
  double span_;
  double right_;
  std::map<std::pair<std::string_view, std::size_t>, double> reached_;
  std::set<std::pair<long, std::size_t>> wake_ups_;
};

using Lanes = std::map<std::int32_t, std::size_t>;  // Their tops, by CPU or by task.

void draw_power(const Timeline::Levels& idle_states, const Timeline::Levels& frequencies,
                const Lanes& cpus, Canvas& canvas) {
  constexpr std::size_t kStrip = kCpuHeight - kBarHeight - kLaneGap;  // Below a CPU's tasks.
  for (const auto& [cpu, levels] : idle_states) {
    for (const Timeline::Level& level : levels) {
      const std::size_t height = std::min<std::size_t>(kStrip, 3 + 2 * std::size_t{level.value});
      canvas.bar("idle", cpus.at(cpu) + kBarHeight + kStrip - height, height, level.start,
                 level.end, fmt::format("C{}", level.value));
    }
  }
  for (const auto& [cpu, levels] : frequencies) {
    if (levels.empty()) continue;
    const double fastest =
        std::max(std::ranges::max(levels, {}, &Timeline::Level::value).value, 1U);
    std::string points;
    for (const Timeline::Level& level : levels) {
      const double y =
          static_cast<double>(cpus.at(cpu) + kBarHeight + kStrip) - kStrip * level.value / fastest;
      points += fmt::format("{0:.1f},{2:.1f} {1:.1f},{2:.1f} ", canvas.x(level.start),
                            canvas.x(level.end), y);
    }
    canvas.svg += fmt::format(
        R"(<polyline class="frequency" points="{}"><title>up to {:.0f} MHz</title></polyline>)"
        "\n",
        points, fastest / 1000);
  }
}

void draw_runs(const std::vector<Run>& runs, const Lanes& cpus, const Lanes& tasks,
               Canvas& canvas) {
  std::map<std::int32_t, char> states;
  for (const Run& run : runs) {
    canvas.bar("run", cpus.at(run.cpu), kBarHeight, run.start, run.end, *run.comm, true);
    const auto lane = tasks.find(run.tid);
    if (lane == tasks.end()) continue;
    if (std::exchange(states[run.tid], run.state) == 'D') {
      canvas.bar("blocked", lane->second, kBarHeight, run.left_at,
                 run.ready_at != 0 ? run.ready_at : run.start, "blocked");
    }
    canvas.bar("ready", lane->second, kBarHeight, run.ready_at, run.start, "waiting for a CPU");
    canvas.bar("run", lane->second, kBarHeight, run.start, run.end, fmt::format("CPU {}", run.cpu),
               true);
  }
  for (const Run& run : runs) {
    if (!run.waker || !tasks.contains(run.tid)) continue;
    const std::size_t lane = tasks.at(run.tid);
    canvas.wake_up(run.ready_at, tasks.contains(run.waker->tid) ? tasks.at(run.waker->tid) : lane,
                   lane);
  }
}

struct BusyTask {
  std::int32_t tid = 0;
  const std::string* comm = nullptr;  // Its last.
  std::uint64_t runtime = 0;
};

std::vector<BusyTask> busiest_first(const std::vector<Run>& runs) {
  std::map<std::int32_t, BusyTask> by_tid;
  for (const Run& run : runs) {
    BusyTask& task = by_tid[run.tid];
    task = {run.tid, run.comm, task.runtime + run.length().value_or(0)};
  }
  std::vector<BusyTask> tasks;
  tasks.reserve(by_tid.size());
  for (const auto& [tid, task] : by_tid) tasks.push_back(task);
  std::ranges::stable_sort(tasks, std::greater(), &BusyTask::runtime);
  return tasks;
}

Sheet sheet_of_levels(const Timeline::Levels& all, const std::string& key) {
  Sheet sheet({{"cpu"}, {"start"}, {"end"}, {key}});
  for (const auto& [cpu, levels] : all) {
    for (const Timeline::Level& level : levels)
      sheet.add({std::int64_t{cpu}, level.start, level.end, std::uint64_t{level.value}});
  }
  return sheet;
}

}  // namespace

void Timeline::begin() {
  Schedule::begin();
  follow("power:cpu_idle", {"cpu_id", "state"},
         [this](const Hit& hit) { change(idle_states_, hit); });
  follow("power:cpu_frequency", {"cpu_id", "state"},
         [this](const Hit& hit) { change(frequencies_, hit); });
}

void Timeline::note_time(std::uint64_t time) {
  if (time != 0) first_ = std::min(first_, time);
  last_ = std::max(last_, time);
}

void Timeline::change(Levels& levels, const Hit& hit) {
  note_time(hit.event.time);
  std::vector<Level>& own = levels[hit.id(0)];
  if (!own.empty() && own.back().end == 0) own.back().end = hit.event.time;
  const auto value = static_cast<std::uint32_t>(hit.number(1));
  if (value != kLeftIdle) own.push_back({hit.event.time, 0, value});
}

void Timeline::run_ended(const Run& run) {
  for (const std::uint64_t time : {run.ready_at, run.start, run.end}) note_time(time);
  idle_states_.try_emplace(run.cpu);
  if (run.tid != 0) runs_.push_back(run);
}

void Timeline::end() {
  Schedule::end();
  require(first_ <= last_, "task switches");
  for (Levels* all : {&idle_states_, &frequencies_}) {
    for (auto& [cpu, levels] : *all) {
      if (!levels.empty() && levels.back().end == 0) levels.back().end = last_;
    }
  }
}

std::string Timeline::svg(std::size_t width, std::size_t task_count) const {
  Canvas canvas(first_, last_, static_cast<double>(width));
  Lanes cpus;
  for (const Levels* all : {&idle_states_, &frequencies_}) {
    for (const auto& [cpu, levels] : *all) cpus[cpu] = 0;
  }
  std::size_t y = kTop;
  for (auto& [cpu, top] : cpus) {
    top = y;
    canvas.lane(y, kCpuHeight - kLaneGap, fmt::format("CPU {}", cpu));
    y += kCpuHeight;
  }
  std::vector<BusyTask> busiest = busiest_first(runs_);
  const std::size_t all_tasks = busiest.size();
  busiest.resize(std::min(all_tasks, task_count));
  Lanes tasks;
  y += kSectionGap;
  for (const BusyTask& task : busiest) {
    tasks[task.tid] = y;
    canvas.lane(y, kBarHeight, fmt::format("{}:{}", *task.comm, task.tid));
    y += kTaskHeight;
  }
  canvas.legend();
  canvas.axis(y);
  draw_power(idle_states_, frequencies_, cpus, canvas);
  draw_runs(runs_, cpus, tasks, canvas);
  std::string title = fmt::format(
      "{} from {} s: {} of {}", Sheet::text(Sheet::Duration{last_ - first_}),
      Sheet::text(Sheet::Moment{first_}), busiest.size(), base::counted(all_tasks, "task"));
  if (session().lost() > 0) title += ", without " + base::counted(session().lost(), "lost event");
  return format::svg_start(static_cast<double>(width), y + kSectionGap, title, kStyle) +
         canvas.svg + "</svg>\n";
}

std::string Timeline::json() const {
  Sheet runs({{"cpu"}, {"tid"}, {"comm"}, {"ready"}, {"start"}, {"end"}, {"state"}, {"waker"}});
  const auto known = [](std::uint64_t time) {
    return time != 0 ? Sheet::Cell(time) : Sheet::Cell();
  };
  for (const Run& run : runs_) {
    runs.add({std::int64_t{run.cpu}, std::int64_t{run.tid}, *run.comm, known(run.ready_at),
              known(run.start), run.end, std::string(1, run.state),
              run.waker ? Sheet::Cell(std::int64_t{run.waker->tid}) : Sheet::Cell()});
  }
  format::Buffer out;
  format::JsonWriter json(out);
  json.begin_object().member("lost", session().lost());
  runs.write(json.key("runs"));
  sheet_of_levels(idle_states_, "state").write(json.key("idle"));
  sheet_of_levels(frequencies_, "khz").write(json.key("frequencies"));
  json.end_object().end_line();
  return std::string(out.view());
}

}  // namespace trace::analysis
