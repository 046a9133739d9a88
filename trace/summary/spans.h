#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "trace/summary/gaps.h"
#include "trace/summary/key.h"
#include "trace/summary/pending.h"
#include "trace/summary/saved_event.h"

namespace trace::summary {

struct SpanOptions {
  std::vector<bool> begins;  // For each type of event, whether it begins a span or else ends one.
  std::vector<std::string> from_key;
  std::vector<std::string> to_key;
};

/// What became of the beginnings that gave no duration.
struct UnendedSpans {
  std::uint64_t doubtful = 0;     // Events were lost after them, or their key could not be read.
  std::uint64_t replaced = 0;     // Another began with the same key.
  std::uint64_t crowded_out = 0;  // Too many were open at once.
  std::uint64_t open = 0;         // They may yet end, so they are not missed.

  [[nodiscard]] std::uint64_t missed() const { return doubtful + replaced + crowded_out; }
};

/// Matches events that begin something with those that end it, in any thread. It passes on the
/// first of each pair, with the duration, when the second comes.
class Spans final : public model::Consumer {
 public:
  /// At least so many can be open at once.
  static constexpr std::size_t kCapacity = 1 << 16;

  /// Throws unless each type has its key's fields. All that is passed by reference must outlive
  /// this.
  Spans(model::Session& session, SpanOptions options, const Gaps& gaps, Consumer& next);

  void begin() override { next_.begin(); }
  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override { next_.lost(loss); }
  void pause() override { next_.pause(); }
  void end() override { next_.end(); }

  [[nodiscard]] UnendedSpans unended() const;

 private:
  void begin_span(const model::Event& event);
  void end_span(const model::Event& event);

  std::vector<bool> begins_;
  Key from_key_;
  Key to_key_;
  const Gaps& gaps_;
  Consumer& next_;
  Pending<std::string, SavedEvent> open_{kCapacity};
  std::string key_bytes_;
  UnendedSpans unended_;
};

}  // namespace trace::summary
