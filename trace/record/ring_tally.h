#pragma once
#include <cstdint>
#include <string_view>
#include <unordered_map>

namespace trace::record {

/// What the records of one ring of samples add up to.
struct RingTally {
  bool counts_by_id = false;  // It costs a look-up for each sample.

  std::uint64_t samples = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> samples_by_id;
  std::uint64_t lost = 0;            // As LOST records have told.
  std::uint64_t dropped_by_cpu = 0;  // Precise samples that the hardware could not deliver.
  std::uint64_t throttles = 0;
  std::uint64_t latest_time = 0;

  /// Takes whole records of a plan's events.
  void add(std::string_view records);
};

}  // namespace trace::record
