#include "trace/model/event_name.h"

#include <fmt/core.h>

#include <array>
#include <span>

namespace trace::model {
namespace {

std::string pick(std::span<const std::string_view> names, std::uint64_t index,
                 std::string_view other) {
  return std::string(index < names.size() ? names[index] : other);
}

std::string base_name(const perf_event_attr& attr) {
  static constexpr auto kHardware = std::to_array<std::string_view>(
      {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
       "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"});
  static constexpr auto kSoftware = std::to_array<std::string_view>(
      {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
       "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"});
  switch (attr.type) {
    case PERF_TYPE_HARDWARE:
      return pick(kHardware, attr.config & UINT32_MAX, "unknown-hardware");
    case PERF_TYPE_SOFTWARE:
      return pick(kSoftware, attr.config, "unknown-software");
    case PERF_TYPE_RAW:
      return fmt::format("raw {:#x}", attr.config);
    default:
      return fmt::format("type {} config {:#x}", attr.type, attr.config);
  }
}

std::string modifiers(const perf_event_attr& attr) {
  std::string letters;
  const bool is_restricted =
      attr.exclude_kernel != 0 || attr.exclude_user != 0 || attr.exclude_hv != 0;
  if (is_restricted && attr.exclude_kernel == 0) letters += 'k';
  if (is_restricted && attr.exclude_user == 0) letters += 'u';
  if (is_restricted && attr.exclude_hv == 0) letters += 'h';
  letters.append(attr.precise_ip, 'p');
  // perf leaves guests out of an event without modifiers, and takes them into one that has some.
  // It spells H and G only where the event differs from that.
  const bool usually_excludes_guest = !is_restricted && attr.precise_ip == 0;
  if (attr.exclude_host != 0 || (attr.exclude_guest != 0) != usually_excludes_guest) {
    if (attr.exclude_host == 0) letters += 'H';
    if (attr.exclude_guest == 0) letters += 'G';
  }
  return letters;
}

}  // namespace

std::string counter_name(const perf_event_attr& attr) {
  const std::string letters = attr.type == PERF_TYPE_TRACEPOINT ? "" : modifiers(attr);
  return base_name(attr) + (letters.empty() ? "" : ":") + letters;
}

}  // namespace trace::model
