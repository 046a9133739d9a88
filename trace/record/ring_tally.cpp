#include "trace/record/ring_tally.h"

#include "base/byte_reader.h"
#include "trace/record/plan.h"
#include "trace/record/ring.h"

namespace trace::record {

void RingTally::add(std::string_view records) {
  // Where these records keep their counts.
  constexpr std::size_t kLostCountOffset = 16;
  constexpr std::size_t kLostSamplesCountOffset = 8;

  const char* last_sample = nullptr;
  for (const char* at = records.begin(); at != records.end();) {
    const perf_event_header header = header_at(at);
    if (header.type == PERF_RECORD_SAMPLE) {
      ++samples;
      last_sample = at;
      if (counts_by_id) ++samples_by_id[base::load<std::uint64_t>(at + kSampleIdOffset)];
    } else if (header.type == PERF_RECORD_LOST) {
      lost += base::load<std::uint64_t>(at + kLostCountOffset);
    } else if (header.type == PERF_RECORD_LOST_SAMPLES) {
      dropped_by_cpu += base::load<std::uint64_t>(at + kLostSamplesCountOffset);
    } else if (header.type == PERF_RECORD_THROTTLE) {
      ++throttles;
    }
    at += header.size;
  }
  if (last_sample == nullptr) return;
  latest_time = base::load<std::uint64_t>(last_sample + kSampleTimeOffset);
}

}  // namespace trace::record
