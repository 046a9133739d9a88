#pragma once
#include <map>
#include <string>

#include "trace/analysis/schedule.h"
#include "trace/format/output.h"

// The views of `ktrace sched`. The session and the output must outlive each.
namespace trace::analysis {

/// How long each task ran, and how long it waited for a CPU.
class SchedLatency final : public Schedule {
 public:
  enum class Order : std::uint8_t { max, avg, runtime, switches };

  explicit SchedLatency(model::Session& session) : Schedule(session, "'ktrace sched record'") {}

  [[nodiscard]] Findings findings(Order order) const;

 private:
  struct Task {
    std::int32_t tid = 0;
    const std::string* comm = nullptr;
    std::uint64_t runtime = 0;
    std::uint64_t switches = 0;
    Durations delays;
    Run worst;
  };

  void run_started(const Run& run) override;
  void run_ended(const Run& run) override;
  Task& task_of(const Run& run);

  std::map<std::int32_t, Task> tasks_;
};

/// Prints a line, or a JSON object, for each switch.
class SchedPrinter : public Schedule {
 public:
  SchedPrinter(model::Session& session, format::Output& out, bool as_json)
      : Schedule(session, "'ktrace sched record'"), out_(out), as_json_(as_json) {}

  void lost(const model::Loss& loss) final;
  void pause() final { out_.flush(); }

 protected:
  format::Output& out_;
  bool as_json_;
};

/// Each run, with the wait and the delay before it.
class SchedHistory final : public SchedPrinter {
 public:
  using SchedPrinter::SchedPrinter;

  void begin() override;

 private:
  void run_ended(const Run& run) override;
};

/// What all CPUs run, after each switch.
class SchedMap final : public SchedPrinter {
 public:
  using SchedPrinter::SchedPrinter;

 private:
  void run_started(const Run& run) override;

  std::map<std::int32_t, std::string> names_;  // Short ones, by task.
  std::vector<std::string> cpus_;
};

}  // namespace trace::analysis
