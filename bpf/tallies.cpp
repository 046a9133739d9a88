#include "bpf/tallies.h"

#include <cstring>

#include "base/byte_reader.h"

namespace bpf {

void Tallies::see(std::string_view appendix) {
  key_ = appendix.substr(0, memory_.key.size);
  std::memcpy(&header_, appendix.data() + key_.size(), sizeof header_);
}

std::optional<std::string_view> Tallies::exemplar() const {
  return (header_.flags & Header::kIsExemplar) != 0 ? std::optional(key_) : std::nullopt;
}

Tallies::Total Tallies::take(std::string_view key, Sums& seen) const {
  std::vector<Sums> by_cpu(possible_cpus());
  if (memory_.key.is_type_alone) {
    for (std::size_t cpu = 0; cpu < by_cpu.size(); ++cpu)
      by_cpu[cpu] = memory_.counts(cpu, base::load<std::uint32_t>(key.data())).sums;
  } else if (!memory_.table.get(key.data(), by_cpu.data())) {
    return {};
  }
  Sums now{};
  for (const Sums& sums : by_cpu)
    now = {now.count + sums.count, now.low + sums.low, now.high + sums.high};
  const Sums before = std::exchange(seen, now);
  const trace::format::Wide high = static_cast<std::int64_t>(now.high - before.high);
  return {now.count - before.count, high * (std::int64_t{1} << 32) + (now.low - before.low)};
}

trace::summary::Percentiles Tallies::durations() const {
  std::vector<std::uint64_t> bins(memory_.bins(0).size());
  trace::format::Wide sum = 0;
  for (std::size_t cpu = 0; cpu < possible_cpus(); ++cpu) {
    const std::span<const std::uint64_t> own = memory_.bins(cpu);
    for (std::size_t bin = 0; bin < bins.size(); ++bin) bins[bin] += own[bin];
    sum += memory_.state(cpu).duration_sum;
  }
  return {std::move(bins), sum};
}

/// The map drops its oldest entries without a word, so those are what is not accounted for.
trace::summary::UnendedSpans Tallies::unended_spans() const {
  trace::summary::UnendedSpans spans{.doubtful = memory_.total(0, &Counts::keyless),
                                     .replaced = memory_.total(0, &Counts::replaced),
                                     .open = memory_.spans.count_keys()};
  const std::uint64_t begun = memory_.total(0, &Counts::begun);
  const std::uint64_t known = memory_.total(0, &Counts::ended) + spans.replaced + spans.open;
  spans.crowded_out = begun - std::min(begun, known);
  return spans;
}

}  // namespace bpf
