#pragma once
#include <linux/perf_event.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "trace/record/options.h"

namespace trace::record {

/// Takes whole records, which are valid during the call.
using Sink = std::function<void(std::string_view records)>;

/// The header of the record at `bytes`.
[[nodiscard]] inline perf_event_header header_at(const char* bytes) {
  perf_event_header header;
  __builtin_memcpy(&header, bytes, sizeof header);
  return header;
}

/// For each of so many CPUs' rings.
[[nodiscard]] std::uint64_t default_ring_pages(std::size_t cpus);

/// One CPU's buffer, which any number of events write to.
///
/// It belongs to a dummy event on the calling thread. Were it a traced thread's, that thread's exit
/// would leave it polling as hung up for good.
class Ring {
 public:
  /// `model` is an event that will write here: the clock and the direction must be the same.
  Ring(int cpu, const perf_event_attr& model, std::uint64_t pages, bool immediate);

  [[nodiscard]] int cpu() const { return cpu_; }
  /// For poll and PERF_EVENT_IOC_SET_OUTPUT.
  [[nodiscard]] int fd() const { return owner_.get(); }
  [[nodiscard]] std::uint64_t pages() const;
  /// Whether a flight recorder's ring has dropped records that were never drained.
  [[nodiscard]] bool has_overwritten() const { return has_overwritten_; }
  /// False if it has had room for a record of any size at all times.
  [[nodiscard]] bool may_have_overflowed() const;
  /// A copy of what the next drain() would hand over. Not for a flight recorder.
  [[nodiscard]] std::string peek() const { return copy(drained_, head() - drained_); }

  /// Hands over, oldest first, what was written since the last call.
  void drain(const Sink& sink);

 private:
  [[nodiscard]] perf_event_mmap_page& control() const;
  [[nodiscard]] std::uint64_t head() const;
  [[nodiscard]] std::string copy(std::uint64_t position, std::uint64_t size) const;
  void drain_forward(const Sink& sink);
  void drain_backward(const Sink& sink);

  int cpu_;
  bool backward_;
  base::Fd owner_;
  base::Mapping mapping_;
  std::string_view data_;
  std::uint64_t drained_ = 0;  // The head as far as it has been followed.
  std::uint64_t most_used_ = 0;
  bool has_overwritten_ = false;
};

}  // namespace trace::record
