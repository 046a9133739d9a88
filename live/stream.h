#pragma once
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "live/engine.h"
#include "live/subjects.h"
#include "trace/data/sorter.h"
#include "trace/model/selection.h"
#include "trace/record/recording.h"
#include "trace/summary/gaps.h"

namespace live {

class BpfEngine;

enum class EngineChoice { automatic, bpf, perf };

struct StreamOptions {
  EngineChoice engine = EngineChoice::automatic;
  /// If set, it makes the BPF engine, which may then be a special one.
  std::function<std::unique_ptr<BpfEngine>(const Subjects&, const Setting&)> make_bpf_engine;
  Setting setting;
  trace::model::SessionOptions session;
  std::optional<trace::format::Expression> where;
  std::string under;  // The function within whose calls alone hits count, if any.
  /// Events depend on those of other CPUs, so all are watched, and -C is applied by select().
  bool needs_all_cpus = false;
  std::string recording;  // A file in which to keep what is passed to keep().
  std::size_t max_probes = 5000;
  /// Is told beforehand of work that takes long.
  std::function<void(std::string_view)> announce = [](std::string_view) {};
};

/// Delivers events from the running kernel in time order, within some 50 ms.
///
///     engine -> capture -> sorter -> engine's pass() -> session -> consumer
///
/// A slow consumer holds all of it up, so that the kernel drops events and counts them.
class Stream : private trace::record::Receiver, private trace::model::Consumer {
 public:
  /// Adds what the user named.
  using Naming = std::function<void(Subjects&)>;
  /// Is given a session with the events' types and Engine::words(), before anything is attached.
  /// It may throw.
  using Asking = std::function<Question(trace::model::Session&, const std::vector<std::size_t>&)>;

  /// `targets` must outlive this.
  Stream(StreamOptions options, probe::Targets& targets, const Naming& naming,
         const Asking& asking = {});
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override;

  [[nodiscard]] const StreamOptions& options() const { return options_; }
  [[nodiscard]] Engine& engine() { return *engine_; }
  [[nodiscard]] trace::record::Capture& capture() { return *capture_; }
  [[nodiscard]] trace::model::Session& session() { return *session_; }
  [[nodiscard]] const trace::summary::Gaps& gaps() const { return gaps_; }
  /// Where the subjects differ from what was asked.
  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return warnings_; }

  /// Lines that say which engine it has taken, why, and how that has attached.
  [[nodiscard]] std::vector<std::string> explain() const;

  /// What the user selected. The kernel has applied only some of it.
  [[nodiscard]] const trace::model::Selection& selection() const { return selection_; }
  /// A consumer that applies the rest, and hands what is left to `next`.
  [[nodiscard]] trace::model::Consumer& select(trace::model::Consumer& next);
  /// The hits that were left out because the condition was unknown for them.
  [[nodiscard]] std::uint64_t unjudged() const;

  /// For a consumer that shows nothing before the end. The stream then seldom wakes, unless a ring
  /// fills.
  void take_time() { is_urgent_ = false; }

  /// Calls `armed` once events are being taken, and returns at the end of the capture.
  trace::record::Accounts run(trace::model::Consumer& consumer, const std::function<void()>& armed);
  /// Removes the probes of a run that is over. The session stays.
  void detach();
  /// For the consumer: no more samples are wanted.
  void stop() { is_stopped_ = true; }
  /// For the consumer: this event goes into the recording, if there is one.
  void keep(const trace::model::Event& event) { keep(event.record.bytes()); }
  void keep(std::string_view record);

 private:
  using Clock = std::chrono::steady_clock;

  /// What is known of one CPU's ring.
  struct Progress {
    std::uint64_t latest = 0;  // The time of its last sample.
    std::uint64_t bytes = 0;   // In this round and the one before.
    std::uint64_t earlier_bytes = 0;
    std::uint64_t reported = 0;  // Samples that its LOST records have told of.
    std::uint64_t known = 0;     // Lost samples that lie within the gaps.
  };

  void name_subjects(probe::Targets& targets, const Naming& naming, probe::OutputCheck check);
  template <typename Attach>
  auto ask(const Asking& asking, const Attach& attach);
  [[nodiscard]] std::optional<trace::record::Plan> attach_bpf(probe::Targets& targets,
                                                              const Naming& naming,
                                                              const Asking& asking);
  [[nodiscard]] trace::record::Plan attach_perf(probe::Targets& targets, const Naming& naming,
                                                const Asking& asking);
  void take(std::string_view records) override;
  void started() override;
  void end_round(bool is_requested) override;
  [[nodiscard]] bool is_done() const override { return is_stopped_; }
  void finish(trace::record::Accounts& accounts) override;
  void begin() override { consumer_->begin(); }
  void sample(const trace::model::Event& event) override;
  void lost(const trace::model::Loss& loss) override { consumer_->lost(loss); }
  void end() override { consumer_->end(); }
  void look_for_own_calls(const Question& question);
  void look_for_losses();
  void deliver(const trace::data::Record& record);
  void feed(const trace::data::Record& record);
  void deliver_released();

  StreamOptions options_;
  trace::model::Selection selection_;
  trace::summary::Gaps gaps_;
  std::vector<base::Diagnostic> warnings_;
  std::optional<Subjects> subjects_;
  std::optional<base::Diagnostic> against_bpf_;
  std::unique_ptr<Engine> engine_;
  std::optional<trace::record::Capture> capture_;  // It closes its events before their probes go.
  std::optional<trace::data::Metadata> metadata_;
  std::optional<trace::model::Session> session_;
  std::optional<trace::model::Selector> selector_;
  std::optional<trace::data::Sorter> sorter_;
  std::optional<trace::record::Recording> recording_;
  std::string kept_;
  std::map<int, Progress> rings_;
  trace::model::Consumer* consumer_ = nullptr;
  std::function<void()> armed_;
  bool is_urgent_ = true;
  Engine::Deliver feed_ = [this](const trace::data::Record& record) { feed(record); };
  bool is_slow_ = false;  // To add and remove its probes.
  bool drops_own_calls_ = false;
  bool is_stopped_ = false;
  std::optional<Clock::time_point> give_up_at_;
  std::uint64_t abandoned_ = 0;
  std::uint64_t latest_ = 0;
};

}  // namespace live
