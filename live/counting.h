#pragma once
#include <chrono>
#include <functional>
#include <optional>
#include <unordered_map>

#include "live/stream.h"
#include "trace/summary/hist.h"

namespace live {

/// Counts a live stream's events into tables: one at the end, and one after each interval.
///
/// An engine that counts in the kernel passes on the first hit with each of its keys. That hit
/// tells in which row and range the later ones belong.
class Counting final : private trace::model::Consumer {
 public:
  using Report = std::function<void(const trace::summary::HistTable&)>;

  /// Attaches to what `subjects` name. `targets` must outlive this.
  Counting(StreamOptions options, probe::Targets& targets, const std::vector<std::string>& subjects,
           trace::summary::HistOptions counts);

  [[nodiscard]] Stream& stream() { return stream_; }
  [[nodiscard]] const trace::summary::Hist& hist() const { return hist_; }
  /// What the stream is to be run into.
  [[nodiscard]] Consumer& consumer(std::optional<std::chrono::milliseconds> interval,
                                   Report report);

 private:
  using Clock = std::chrono::steady_clock;

  /// What is known of a key that the kernel counts.
  struct KernelKey {
    trace::summary::Hist::Cell cell;
    bpf::Sums seen{};
  };

  void take_from_kernel();
  void sample(const trace::model::Event& event) override;
  void lost(const trace::model::Loss& loss) override { hist_.lost(loss); }
  void pause() override;
  void end() override;

  trace::summary::HistOptions counts_;
  Stream stream_;
  trace::summary::Hist hist_;
  std::optional<std::chrono::milliseconds> interval_;
  std::optional<Clock::time_point> next_table_;
  Report report_;
  std::unordered_map<std::string, KernelKey> kernel_keys_;
  Clock::time_point next_reading_;
};

}  // namespace live
