#include "tests/kernel/recorded.h"

#include <numeric>

#include "base/text.h"
#include "trace/data/ordered_reader.h"
#include "trace/data/sideband.h"

namespace tests {

Recorded::Recorded(const std::string& path) {
  constexpr std::size_t kOffsetField = 24;  // After the common fields, the call's number and fd.
  trace::data::Reader reader(path);
  trace::data::OrderedReader ordered(reader);
  while (const auto record = ordered.next()) {
    if (record->type == PERF_RECORD_LOST_SAMPLES) lost += trace::data::decode_lost(*record);
    if (record->type != PERF_RECORD_SAMPLE) continue;
    const trace::data::EventAttr* event = reader.metadata().event_of(*record);
    if (event == nullptr) FAIL("a sample belongs to no event");
    ++samples[event->name];
    if (event->name != kSeek) continue;
    trace::data::Sample sample;
    trace::data::decode_sample(*record, event->attr, event->layout, sample);
    offsets.push_back(base::load<std::int64_t>(sample.raw.data() + kOffsetField));
    stamps.push_back(sample);
  }
  events.assign(reader.metadata().events().begin(), reader.metadata().events().end());
  has_formats = reader.metadata().feature(trace::data::kFeatureTracingData).has_value();
  for (const base::Diagnostic& warning : reader.warnings()) warnings += base::render(warning);
}

Offsets sequence(std::int64_t first, std::size_t count) {
  Offsets offsets(count);
  std::iota(offsets.begin(), offsets.end(), first);
  return offsets;
}

Words record_seeks(const Words& arguments) {
  Words command = {"ktrace", "record", "-e", kSeek, "--filter", "fd == 99"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

Offsets offsets_by_perf(const std::string& path) {
  constexpr std::string_view kLabel = "offset: ";
  const Outcome perf = must({"perf", "script", "-i", path});
  Offsets offsets;
  for (const std::string_view line : base::lines(perf.out)) {
    const std::size_t at = line.find(kLabel);
    if (at == std::string_view::npos) continue;
    offsets.push_back(std::stoull(std::string(line.substr(at + kLabel.size())), nullptr, 16));
  }
  return offsets;
}

}  // namespace tests
