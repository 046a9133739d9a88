#pragma once
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "live/pairing.h"
#include "trace/data/sorter.h"
#include "trace/model/selection.h"
#include "trace/record/capture.h"
#include "trace/record/recording.h"
#include "trace/summary/gaps.h"

namespace live {

/// Events that a stream takes.
struct Source {
  std::size_t subject = 0;  // Which of the user's words it came from.
  std::string events;       // As for `record -e`.
  std::string shown_as;     // Another name for the one event of a temporary probe.
  /// The temporary probe at the function's entry, if samples are to be paired with it, and the
  /// values that the pair has.
  std::string entry;
  std::vector<schema::Value> values;
  bool is_filtered = true;     // Whether the kernel may apply `where` to it.
  bool is_everywhere = false;  // It is taken in all tasks, whatever the target.
};

struct StreamOptions {
  std::vector<Source> sources;
  trace::record::CaptureOptions capture;  // Without events.
  trace::model::SessionOptions session;
  std::optional<trace::format::Expression> where;
  std::optional<std::chrono::milliseconds> duration;
  /// Events depend on those of other CPUs, so all are watched, and -C becomes part of selection().
  bool needs_all_cpus = false;
  std::string recording;            // A file in which to keep what is passed to keep().
  std::vector<pid_t> hidden_tasks;  // Ascending. This process is hidden too.
};

/// Delivers events from the running kernel in time order, within some 50 ms.
///
///     rings -> sorter -> pairing -> session -> consumer
///
/// A slow consumer holds all of it up, so that the kernel drops events and counts them.
class Stream : private trace::record::Receiver {
 public:
  /// Is given a session with the events' types, before anything is attached, and may throw. Its
  /// second argument is as source_of_types().
  using Check = std::function<void(trace::model::Session&, const std::vector<std::size_t>&)>;

  Stream(StreamOptions options, const Check& check);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override = default;

  [[nodiscard]] trace::record::Capture& capture() { return *capture_; }
  [[nodiscard]] trace::model::Session& session() { return *session_; }
  [[nodiscard]] const trace::summary::Gaps& gaps() const { return gaps_; }
  /// For each of the session's types but the tracker's, the index of its source.
  [[nodiscard]] const std::vector<std::size_t>& source_of_types() const { return source_of_types_; }
  /// What the user selected. The kernel has applied only some of it.
  [[nodiscard]] const trace::model::Selection& selection() const { return selection_; }

  /// Calls `armed` once events are being taken, and returns at the end of the capture.
  trace::record::Accounts run(trace::model::Consumer& consumer, const std::function<void()>& armed);
  /// For the consumer: no more samples are wanted.
  void stop() { is_stopped_ = true; }
  /// For the consumer: this event goes into the recording, if there is one.
  void keep(const trace::model::Event& event);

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

  trace::record::Plan make_plan(const Check& check);
  void take(std::string_view records) override;
  void started() override;
  void end_round(bool is_requested) override;
  [[nodiscard]] bool is_done() const override { return is_stopped_; }
  void finish(trace::record::Accounts& accounts) override;
  void look_for_losses();
  void deliver(const trace::data::Record& record);
  void deliver_released();
  [[nodiscard]] bool is_hidden(const trace::data::Record& sample) const;

  StreamOptions options_;
  trace::model::Selection selection_;
  trace::summary::Gaps gaps_;
  Pairing pairing_{gaps_};
  std::vector<std::size_t> source_of_types_;
  std::optional<trace::record::Capture> capture_;
  std::optional<trace::model::Session> session_;
  std::optional<trace::data::Sorter> sorter_;
  std::optional<trace::record::Recording> recording_;
  std::string kept_;
  std::map<int, Progress> rings_;
  trace::model::Consumer* consumer_ = nullptr;
  std::function<void()> armed_;
  bool is_stopped_ = false;
  std::optional<Clock::time_point> give_up_at_;
  std::uint64_t abandoned_ = 0;
  std::uint64_t latest_ = 0;
};

}  // namespace live
