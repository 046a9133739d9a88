#pragma once
#include <optional>
#include <string>
#include <vector>

#include "live/stream.h"
#include "trace/summary/latency.h"
#include "trace/summary/spans.h"

namespace live {

struct TimingOptions {
  std::string from;  // A function, if there is no `to`.
  std::optional<std::string> to;
  std::vector<std::string> keys;  // "dev", or "rq=request" if the two sides name it differently.
  std::size_t slowest = 5;
};

/// Measures a live stream's calls, or the spans from one of its events to another.
class Timing final : private trace::model::Consumer {
 public:
  /// Attaches. `targets` must outlive this.
  Timing(StreamOptions options, probe::Targets& targets, TimingOptions timing);

  [[nodiscard]] Stream& stream() { return stream_; }
  /// What the stream is to be run into.
  [[nodiscard]] trace::model::Consumer& consumer() { return *this; }

  // These are for after the run.
  [[nodiscard]] const trace::summary::Latency& latency() const { return latency_; }
  /// The calls or spans that there were, and that gave no duration.
  [[nodiscard]] std::uint64_t missed();
  [[nodiscard]] const trace::summary::UnendedSpans& unended() const { return unended_; }
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const;

 private:
  void begin() override { first_->begin(); }
  void sample(const trace::model::Event& event) override;
  void end() override;

  void name(Subjects& subjects) const;
  [[nodiscard]] Question ask(trace::model::Session& session,
                             const std::vector<std::size_t>& words) const;
  [[nodiscard]] trace::summary::SpanOptions span_options(
      const std::vector<std::size_t>& words) const;

  TimingOptions options_;
  Stream stream_;
  trace::summary::Latency latency_;
  std::optional<trace::summary::Spans> spans_;
  const bpf::Tallies* tallies_;  // Null if the engine has none.
  trace::model::Consumer* first_;
  trace::summary::UnendedSpans unended_;
};

}  // namespace live
