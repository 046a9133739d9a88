#pragma once
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "trace/model/feed.h"
#include "trace/profile/aggregate.h"
#include "trace/record/capture.h"

namespace live {

struct AggregationOptions {
  std::string folder;
  trace::profile::Separation separation;
  /// Copies what was sampled into the build-id cache, so that the counts can be named after a
  /// rebuild or a reboot.
  bool keep_files = true;
};

/// Counts a capture's samples into a folder.
class Aggregation : private trace::record::Receiver {
 public:
  /// `capture` must outlive this.
  Aggregation(trace::record::Capture& capture, const AggregationOptions& options);

  /// Calls `armed` once events are being taken, and returns at the end of the capture.
  trace::record::Accounts run(std::function<void()> armed);

 private:
  using Clock = std::chrono::steady_clock;

  void take(std::string_view records) override { feed_.add(records); }
  void started() override { armed_(); }
  void end_round(bool is_requested) override;
  void finish(trace::record::Accounts& accounts) override;
  void keep_new_files();

  trace::record::Capture& capture_;
  bool keeps_files_;
  trace::model::Session session_;
  trace::profile::Aggregator aggregator_;
  trace::model::Feed feed_{session_};
  std::function<void()> armed_;
  Clock::time_point written_at_ = Clock::now();
  std::vector<base::Diagnostic> warnings_;
};

}  // namespace live
