#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/kernel/harness.h"
#include "trace/data/metadata.h"

// For cases that record the `seek` workload.
namespace tests {

constexpr const char* kSeek = "syscalls:sys_enter_lseek";

using Offsets = std::vector<std::int64_t>;

/// What a recording holds, in time order.
struct Recorded {
  explicit Recorded(const std::string& path = "perf.data");

  std::vector<trace::data::EventAttr> events;
  std::map<std::string, std::uint64_t> samples;  // By event.
  Offsets offsets;                               // Of kSeek.
  std::vector<trace::data::Stamp> stamps;        // Of kSeek.
  std::uint64_t lost = 0;                        // As LOST_SAMPLES tell it.
  bool has_formats = false;
  std::string warnings;
};

/// FIRST, FIRST + 1 and so on, as the workload chooses them.
[[nodiscard]] Offsets sequence(std::int64_t first, std::size_t count);

/// `ktrace record` of the workload's seeks and no others, with more arguments.
[[nodiscard]] Words record_seeks(const Words& arguments);

/// The offsets that `perf script` finds in a recording.
[[nodiscard]] Offsets offsets_by_perf(const std::string& path);

}  // namespace tests
