#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trace::record {

/// An event that is not a tracepoint, under the name that perf gives it.
struct Counter {
  std::string name;
  std::string alias;
  std::uint32_t type = 0;  // PERF_TYPE_*
  std::uint64_t config = 0;
};

/// Hardware, software and cache counters, whether or not this machine has them.
[[nodiscard]] std::vector<Counter> known_counters();

/// By name or alias, or "rNNNN" for a raw hardware code.
[[nodiscard]] std::optional<Counter> find_counter(std::string_view name);

/// Whether this machine can count it.
[[nodiscard]] bool is_supported(const Counter& counter);

}  // namespace trace::record
