#include "trace/data/record.h"

#include <array>

namespace trace::data {

std::string_view record_name(std::uint32_t type) {
  // clang-format off
  static constexpr auto kKernel = std::to_array<std::string_view>({
      "", "MMAP", "LOST", "COMM", "EXIT", "THROTTLE", "UNTHROTTLE", "FORK", "READ", "SAMPLE",
      "MMAP2", "AUX", "ITRACE_START", "LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE", "NAMESPACES",
      "KSYMBOL", "BPF_EVENT", "CGROUP", "TEXT_POKE", "AUX_OUTPUT_HW_ID", "CALLCHAIN_DEFERRED"});
  static constexpr auto kUser = std::to_array<std::string_view>({
      "ATTR", "EVENT_TYPE", "TRACING_DATA", "BUILD_ID", "FINISHED_ROUND", "ID_INDEX",
      "AUXTRACE_INFO", "AUXTRACE", "AUXTRACE_ERROR", "THREAD_MAP", "CPU_MAP", "STAT_CONFIG", "STAT",
      "STAT_ROUND", "EVENT_UPDATE", "TIME_CONV", "FEATURE", "COMPRESSED", "FINISHED_INIT",
      "COMPRESSED2", "BPF_METADATA", "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN"});
  // clang-format on
  if (type < kKernel.size()) return kKernel[type];
  if (type >= kRecordAttr && type - kRecordAttr < kUser.size()) return kUser[type - kRecordAttr];
  return {};
}

}  // namespace trace::data
