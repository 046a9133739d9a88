#pragma once
#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "trace/model/feed.h"
#include "trace/profile/collector.h"
#include "trace/record/capture.h"

namespace live {

/// A new profile of a capture for each interval, so that memory stays bounded however long it runs.
class RollingProfile : private trace::record::Receiver {
 public:
  /// Begins the capture, which must outlive this.
  RollingProfile(trace::record::Capture& capture, const trace::model::SessionOptions& options,
                 std::vector<trace::profile::SortKey> keys, std::chrono::milliseconds interval);

  /// Of the last whole interval. It stays valid until the second one after it is complete.
  [[nodiscard]] const trace::profile::Profile& latest() const { return *latest_; }
  [[nodiscard]] const trace::model::Session& session() const { return session_; }
  [[nodiscard]] bool has_ended() const { return accounts_.has_value(); }

  /// Takes in samples, waiting at most `timeout` for them. True if latest() is new.
  bool pump(std::chrono::milliseconds timeout);
  /// Ends the capture, if it has not ended by itself.
  const trace::record::Accounts& end();

 private:
  using Clock = std::chrono::steady_clock;

  void take(std::string_view records) override { feed_.add(records); }
  void end_round(bool /*is_requested*/) override { feed_.end_round(*collector_); }
  void finish(trace::record::Accounts& /*accounts*/) override { feed_.finish(*collector_); }
  void begin_interval();

  trace::record::Capture& capture_;
  trace::model::Session session_;
  trace::model::Feed feed_{session_};
  std::vector<trace::profile::SortKey> keys_;
  std::chrono::milliseconds interval_;
  Clock::time_point interval_ends_;
  std::unique_ptr<trace::profile::Profile> filling_;
  std::unique_ptr<trace::profile::Profile> latest_;
  std::unique_ptr<trace::profile::Profile> retired_;  // A browser may still be showing it.
  std::optional<trace::profile::Collector> collector_;
  std::optional<trace::record::Accounts> accounts_;
};

}  // namespace live
