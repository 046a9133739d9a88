#pragma once
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "trace/record/capture.h"
#include "trace/record/recording.h"

namespace trace::record {

/// When a recording is closed under a dated name and another begun. SIGUSR2 always does it.
struct Switching {
  std::optional<std::uint64_t> size;
  std::optional<std::chrono::milliseconds> interval;
  std::optional<std::uint64_t> max_files;  // Older ones are removed.
};

struct RecorderOptions {
  CaptureOptions capture;
  RecordingOptions file;
  std::optional<Switching> switching;
};

/// Joins a Capture to one Recording after another.
class Recorder : private Receiver {
 public:
  struct Summary {
    Accounts accounts;
    std::string name;  // Of the last file.
    std::uint64_t bytes = 0;
    std::uint64_t dropped = 0;  // Samples that came after the largest size was reached.
    bool reached_max_size = false;
  };

  /// Is told the name of a file that is complete, or that holds a new dump.
  using Announce = std::function<void(const std::string&)>;

  explicit Recorder(RecorderOptions options);

  [[nodiscard]] Capture& capture() { return capture_; }
  /// Calls `armed` once events are being taken and the file is in place.
  Summary run(const std::function<void()>& armed, Announce announce);

 private:
  using Clock = std::chrono::steady_clock;

  void take(std::string_view records) override { recording_->write(records); }
  void started() override { recording_->publish(); }
  [[nodiscard]] bool wants_drain(bool is_requested) const override;
  void end_round(bool is_requested) override;
  [[nodiscard]] bool is_done() const override { return recording_->is_full(); }
  void finish(Accounts& accounts) override;

  void open_file();
  void close_file();
  /// Returns the name of the finished one.
  std::string switch_files();
  [[nodiscard]] bool switch_is_due() const;

  RecorderOptions options_;
  Capture capture_;
  std::optional<Recording> recording_;
  Announce announce_;
  Clock::time_point opened_at_;
  std::deque<std::string> dated_files_;
  std::optional<base::Diagnostic> file_warning_;  // The first; the others would repeat it.
  Summary summary_;
};

}  // namespace trace::record
