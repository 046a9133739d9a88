#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trace/format/output.h"
#include "trace/summary/gaps.h"
#include "trace/summary/histogram.h"
#include "trace/summary/key.h"
#include "trace/summary/pending.h"

namespace trace::summary {

/// A copy of an event that stays valid as long as its session.
class SavedEvent {
 public:
  SavedEvent() = default;
  explicit SavedEvent(const model::Event& event);

  [[nodiscard]] model::Event& operator*() const { return parts_->event; }

 private:
  struct Parts {
    data::Block block;
    model::Thread thread;
    model::Event event;
  };

  std::shared_ptr<Parts> parts_;
};

/// Matches events that begin something with those that end it, in any thread. It passes on the
/// first of each pair, with the duration, when the second comes.
class Spans final : public model::Consumer {
 public:
  /// `begins` says which of the two a type is. Throws unless each type has its key's fields. All
  /// that is passed by reference must outlive this.
  Spans(model::Session& session, std::vector<bool> begins, std::vector<std::string> from_key,
        std::vector<std::string> to_key, const Gaps& gaps, Consumer& next);

  void begin() override { next_.begin(); }
  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override { next_.lost(loss); }
  void pause() override { next_.pause(); }
  void end() override { next_.end(); }

  /// Beginnings that were seen and gave no duration, because events were lost after them.
  [[nodiscard]] std::uint64_t doubtful() const { return doubtful_; }

 private:
  std::vector<bool> begins_;
  Key from_key_;
  Key to_key_;
  const Gaps& gaps_;
  Consumer& next_;
  Pending<std::string, SavedEvent> open_{1 << 16};
  std::string key_bytes_;
  std::uint64_t doubtful_ = 0;
};

/// Sums up the durations of events.
class Latency final : public model::Consumer {
 public:
  /// `session` must outlive this.
  Latency(model::Session& session, std::size_t slowest) : session_(session), kept_(slowest) {}

  void sample(const model::Event& event) override;

  [[nodiscard]] std::uint64_t count() const { return percentiles_.count(); }
  [[nodiscard]] std::uint64_t unpaired() const { return unpaired_; }
  /// `missed` is how many more there were.
  void print_text(format::Output& out, std::uint64_t missed) const;
  void print_json(format::Output& out, std::uint64_t missed) const;

 private:
  model::Session& session_;
  std::size_t kept_;
  std::uint64_t unpaired_ = 0;
  Percentiles percentiles_;
  Histogram histogram_;
  std::multimap<std::uint64_t, SavedEvent, std::greater<>> slowest_;
};

}  // namespace trace::summary
