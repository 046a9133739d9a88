#include "bpf/memory.h"

#include <algorithm>
#include <cstring>

#include "trace/summary/histogram.h"
#include "trace/summary/spans.h"

namespace bpf {
namespace {

constexpr std::size_t kMaxPatterns = 64;
/// Hits with further keys are sent one by one.
constexpr std::size_t kTableKeys = 1 << 13;
/// A map that drops its oldest entries hands them out to CPUs in batches of this size.
constexpr std::size_t kLruBatch = 128;
/// Of the bytes that follow a tracepoint's fixed fields, a span's beginning keeps so many.
constexpr std::uint32_t kSpanTextRoom = 128;

constexpr std::size_t kBins =
    std::size_t{kDurationBits - trace::summary::Percentiles::kPrecision + 1}
    << trace::summary::Percentiles::kPrecision;

std::uint32_t round_up(std::size_t size, std::size_t unit = 8) {
  return static_cast<std::uint32_t>((size + unit - 1) / unit * unit);
}

std::uint32_t fixed_size_of(const Source& source) {
  return round_up(source.fixed_size());
}

std::uint32_t largest_size_of(const Source& source) {
  if (!source.tracepoint || source.added != nullptr) return round_up(source.payload.size);
  return source.tracepoint->located.empty() ? fixed_size_of(source) : kMaxTracepointPayload;
}

/// Room for 16,384 calls in flight, or for 4,096 if their entries have strings.
Map make_calls(std::uint32_t entry_size) {
  const std::size_t calls = entry_size > kStringRoom ? 1 << 12 : 1 << 14;
  return {
      "calls",
      {BPF_MAP_TYPE_LRU_HASH, sizeof(CallKey), sizeof(Header) - offsetof(Header, size) + entry_size,
       calls + kLruBatch * possible_cpus()}};
}

Map make_spans(const Source& beginning, std::uint32_t key_size) {
  const std::uint32_t kept =
      std::min(largest_size_of(beginning), fixed_size_of(beginning) + kSpanTextRoom);
  return {"spans",
          {BPF_MAP_TYPE_LRU_HASH, key_size, sizeof(Header) + kept,
           trace::summary::Spans::kCapacity + kLruBatch * possible_cpus()}};
}

}  // namespace

Memory::Memory(const Job& job) : key(job) {
  std::uint32_t entry_size = 0;
  bool has_strings = false;
  for (const Source& source : job.sources) {
    payload_size = std::max(payload_size, largest_size_of(source));
    has_strings = has_strings || largest_size_of(source) > fixed_size_of(source);
    if (job.pairs(source) || source.reads_raw_arguments())
      entry_size = std::max(entry_size, round_up(source.payload.entry_size));
  }
  const std::size_t record_size = key.size + sizeof(Header) + payload_size;
  if (record_size > kStackRecord || has_strings || key.stack)
    workspace_size = round_up(record_size + kScratchSize);

  constexpr std::size_t kCacheLine = 128;
  bins_offset = round_up(sizeof(CpuState) + job.sources.size() * sizeof(Counts));
  workspaces_offset = round_up(bins_offset + (job.slowest ? kBins * sizeof(std::uint64_t) : 0));
  const std::size_t block_size =
      round_up(workspaces_offset + kWorkspaces * workspace_size, kCacheLine);

  const std::size_t tables_size = job.where ? kMaxPatterns * sizeof(PatternTable) : 0;
  control = Map("control", {BPF_MAP_TYPE_ARRAY, 4, sizeof(Control) + tables_size, 1});
  cpus = Map("cpus", {BPF_MAP_TYPE_ARRAY, 4, block_size, possible_cpus()});
  rings = Map("rings", {BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, possible_cpus()});
  const auto lacks_stack = [](const Source& source) { return source.hooking.lacks_stack; };
  if (job.has_stacks && std::ranges::any_of(job.sources, lacks_stack))
    stackless_rings = Map("stackless", rings.shape());
  if (entry_size > 0) calls = make_calls(entry_size);
  if (calls && job.sources.size() == 1 && workspace_size == 0) {
    call_slots =
        Map("call_slots", {BPF_MAP_TYPE_ARRAY, 4, sizeof(CallKey::call) + calls.shape().value_size,
                           std::size_t{1} << kCallSlotBits});
  }
  if (job.counting && !key.is_type_alone)
    table = Map("table", {BPF_MAP_TYPE_PERCPU_HASH, key.size, sizeof(Sums), kTableKeys});
  if (job.matching) spans = make_spans(job.sources.front(), key.size);
}

const CpuState& Memory::state(std::size_t cpu) const {
  return *reinterpret_cast<const CpuState*>(block(cpu));
}

const Counts& Memory::counts(std::size_t cpu, std::size_t type) const {
  return reinterpret_cast<const Counts*>(block(cpu) + sizeof(CpuState))[type];
}

std::uint64_t Memory::total(std::size_t type, std::uint64_t Counts::*member) const {
  std::uint64_t sum = 0;
  for (std::size_t cpu = 0; cpu < cpus.shape().entries; ++cpu) sum += counts(cpu, type).*member;
  return sum;
}

std::span<const std::uint64_t> Memory::bins(std::size_t cpu) const {
  return {reinterpret_cast<const std::uint64_t*>(block(cpu) + bins_offset),
          (workspaces_offset - bins_offset) / sizeof(std::uint64_t)};
}

std::optional<std::size_t> Memory::add_table(const PatternTable& pattern) {
  if (const auto found = tables_.find(pattern); found != tables_.end()) return found->second;
  if (tables_.size() == kMaxPatterns) return std::nullopt;
  const std::size_t offset = sizeof(Control) + tables_.size() * sizeof pattern;
  std::memcpy(control.values() + offset, pattern.data(), sizeof pattern);
  return tables_[pattern] = offset;
}

}  // namespace bpf
