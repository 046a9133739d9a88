#include "trace/record/counters.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>

#include "base/text.h"
#include "trace/record/perf_event.h"

namespace trace::record {
namespace {

// Each list is in the order of the kernel's numbers.
constexpr auto kHardware = std::to_array<std::string_view>(
    {"cpu-cycles cycles", "instructions", "cache-references", "cache-misses",
     "branch-instructions branches", "branch-misses", "bus-cycles",
     "stalled-cycles-frontend idle-cycles-frontend", "stalled-cycles-backend idle-cycles-backend",
     "ref-cycles"});
constexpr auto kSoftware = std::to_array<std::string_view>(
    {"cpu-clock", "task-clock", "page-faults faults", "context-switches cs",
     "cpu-migrations migrations", "minor-faults", "major-faults", "alignment-faults",
     "emulation-faults", "dummy"});
constexpr auto kCaches = std::to_array<std::string_view>(
    {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"});
constexpr auto kAccesses = std::to_array<std::string_view>({"loads", "stores", "prefetches"});
constexpr auto kMisses =
    std::to_array<std::string_view>({"load-misses", "store-misses", "prefetch-misses"});

}  // namespace

std::vector<Counter> known_counters() {
  std::vector<Counter> counters;
  const auto add_all = [&](const auto& table, std::uint32_t type) {
    for (std::size_t config = 0; config < table.size(); ++config) {
      const std::vector<std::string_view> names = base::words(table[config]);
      counters.push_back(
          {std::string(names[0]), std::string(names.size() > 1 ? names[1] : ""), type, config});
    }
  };
  add_all(kHardware, PERF_TYPE_HARDWARE);
  add_all(kSoftware, PERF_TYPE_SOFTWARE);
  for (std::size_t cache = 0; cache < kCaches.size(); ++cache) {
    for (std::size_t operation = 0; operation < kAccesses.size(); ++operation) {
      for (const std::size_t miss : {0, 1}) {
        const std::string_view suffix = (miss != 0 ? kMisses : kAccesses)[operation];
        const std::uint64_t config = cache | operation << 8 | miss << 16;  // A byte for each.
        counters.push_back(
            {fmt::format("{}-{}", kCaches[cache], suffix), "", PERF_TYPE_HW_CACHE, config});
      }
    }
  }
  return counters;
}

std::optional<Counter> find_counter(std::string_view name) {
  if (name.empty()) return std::nullopt;
  for (const Counter& counter : known_counters()) {
    if (name == counter.name || name == counter.alias) return counter;
  }
  const auto code = base::parse_integer<std::uint64_t>(name.substr(1), 16);
  if (name[0] != 'r' || !code) return std::nullopt;
  return Counter{std::string(name), "", PERF_TYPE_RAW, *code};
}

bool is_supported(const Counter& counter) {
  perf_event_attr attr = dummy_attr();
  attr.type = counter.type;
  attr.config = counter.config;
  return counter.type == PERF_TYPE_SOFTWARE || try_event(attr) == 0;
}

}  // namespace trace::record
