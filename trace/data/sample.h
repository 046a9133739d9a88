#pragma once
#include <cstdint>
#include <string_view>

#include "trace/data/record.h"

namespace trace::data {

/// Where an event's fixed-size values lie in its records; 0 means absent.
struct SampleLayout {
  SampleLayout() = default;
  explicit SampleLayout(const perf_event_attr& attr);

  // In a sample, from the start of the record.
  std::uint8_t id = 0, ip = 0, tid = 0, time = 0, addr = 0, stream_id = 0, cpu = 0, period = 0;
  std::uint8_t fixed_size = Record::kHeaderSize;

  // In the kernel's other records, back from the end.
  std::uint8_t trailer_id = 0, trailer_tid = 0, trailer_time = 0, trailer_cpu = 0;
  std::uint8_t trailer_size = 0;
};

/// A view of 64-bit words in a record.
class Words {
 public:
  Words() = default;
  Words(std::string_view bytes, std::endian order) : bytes_(bytes), order_(order) {}

  [[nodiscard]] std::size_t size() const { return bytes_.size() / 8; }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  std::uint64_t operator[](std::size_t index) const {
    return base::load<std::uint64_t>(bytes_.data() + 8 * index, order_);
  }

 private:
  std::string_view bytes_;
  std::endian order_ = std::endian::native;
};

/// When, where and in which thread. What a record does not say is -1, or 0 for the time.
struct Stamp {
  std::uint64_t time = 0;
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  std::int32_t cpu = -1;
};

/// The parts of a sample that most consumers need. Its views point into the record.
struct Sample : Stamp {
  std::uint64_t id = 0;
  std::uint64_t ip = 0;
  std::uint64_t addr = 0;
  std::uint64_t period = 0;
  Words counters;   // PERF_SAMPLE_READ, laid out by the event's read_format.
  Words callchain;  // Innermost first, with PERF_CONTEXT_* markers.
  std::string_view raw;
  std::uint16_t details_offset = 0;  // Where the parts of SampleDetails begin.
};

struct Registers {
  std::uint64_t abi = PERF_SAMPLE_REGS_ABI_NONE;
  std::uint64_t mask = 0;
  Words values;  // One for each bit of the mask.
};

/// The rest of a sample, decoded on demand.
struct SampleDetails {
  Words branches;  // From, to and flags of each.
  Registers user_registers;
  std::string_view user_stack;
  std::uint64_t weight = 0;
  std::uint16_t instruction_latency = 0;
  std::uint64_t data_source = 0;
  std::uint64_t transaction = 0;
  Registers interrupt_registers;
  std::uint64_t physical_address = 0;
  std::uint64_t cgroup = 0;
  std::uint64_t data_page_size = 0;
  std::uint64_t code_page_size = 0;
};

// All of these throw if the record is too short for what `attr` promises.

/// Sets every member of `sample`, which callers reuse.
void decode_sample(const Record& record, const perf_event_attr& attr, const SampleLayout& layout,
                   Sample& sample);
[[nodiscard]] SampleDetails decode_details(const Record& record, const perf_event_attr& attr,
                                           const Sample& sample);
/// For a kernel record that is not a sample.
[[nodiscard]] Stamp decode_trailer(const Record& record, const SampleLayout& layout);

}  // namespace trace::data
