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
class Recorder {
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
  /// When this returns, events are being taken and the file is in place.
  void start();
  Summary run(const Announce& announce);

 private:
  using Clock = std::chrono::steady_clock;

  void open_file();
  void close_file();
  /// Returns the name of the finished one.
  std::string switch_files();
  void record(const Announce& announce);
  [[nodiscard]] bool switch_is_due() const;

  RecorderOptions options_;
  Capture capture_;
  std::optional<Recording> recording_;
  Sink sink_;
  Clock::time_point opened_at_;
  std::deque<std::string> dated_files_;
  Summary summary_;
};

}  // namespace trace::record
