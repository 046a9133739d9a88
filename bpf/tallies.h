#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "bpf/memory.h"
#include "trace/summary/histogram.h"
#include "trace/summary/spans.h"

namespace bpf {

/// Reads what programs have counted in the kernel. The hits that they sent are not among that.
class Tallies {
 public:
  struct Total {
    std::uint64_t count = 0;
    trace::format::Wide sum = 0;
  };

  /// `memory` must outlive this.
  explicit Tallies(const Memory& memory) : memory_(memory) {}

  /// Takes the key and the Header of the sample that is being delivered.
  void see(std::string_view appendix);
  [[nodiscard]] const Header& header() const { return header_; }
  /// Its key, if later hits with that key are counted in the kernel.
  [[nodiscard]] std::optional<std::string_view> exemplar() const;

  /// What has been counted under `key` since `seen`, which it brings up to date. It must be asked
  /// before 2^31 more hits have come.
  [[nodiscard]] Total take(std::string_view key, Sums& seen) const;

  [[nodiscard]] trace::summary::Percentiles durations() const;
  /// No duration up to `floor` need be sent any more.
  void raise_floor(std::uint64_t floor) const { memory_.shared().floor = floor; }

  [[nodiscard]] bool matches_spans() const { return static_cast<bool>(memory_.spans); }
  [[nodiscard]] trace::summary::UnendedSpans unended_spans() const;

 private:
  const Memory& memory_;
  std::string_view key_;
  Header header_{};
};

}  // namespace bpf
