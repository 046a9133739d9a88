#include "trace/data/sample.h"

namespace trace::data {
namespace {

constexpr std::uint64_t kBranchCounters = 1U << 19;  // Newer than the headers we build with.

constexpr std::uint64_t kVariableParts = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;

Words read_words(base::ByteReader& in, std::uint64_t count, std::uint64_t words_each = 1) {
  if (count > UINT16_MAX) in.fail("a list is longer than its record");
  return {in.bytes(count * words_each * 8), in.order()};
}

Words read_counters(base::ByteReader& in, std::uint64_t format) {
  const int times =
      std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  const int each = 1 + std::popcount(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
  if ((format & PERF_FORMAT_GROUP) == 0) return read_words(in, times + each);
  const auto members = base::ByteReader(in).read<std::uint64_t>();
  if (members > UINT16_MAX) in.fail("a group is larger than its record");
  return read_words(in, 1 + times + members * each);
}

Registers read_registers(base::ByteReader& in, std::uint64_t mask) {
  const auto abi = in.read<std::uint64_t>();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return {};
  return {abi, mask, read_words(in, std::popcount(mask))};
}

Words read_branches(base::ByteReader& in, const perf_event_attr& attr) {
  const auto count = in.read<std::uint64_t>();
  if ((attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) in.bytes(8);
  const Words branches = read_words(in, count, 3);
  if ((attr.branch_sample_type & kBranchCounters) != 0) read_words(in, count);
  return branches;
}

std::string_view read_user_stack(base::ByteReader& in) {
  const std::string_view room = in.bytes(in.read<std::uint64_t>());
  return room.empty() ? room : room.substr(0, in.read<std::uint64_t>());
}

void decode_fixed_part(const char* data, std::endian order, const perf_event_attr& attr,
                       const SampleLayout& layout, Sample& sample) {
  const auto word = [=](std::size_t offset, std::uint64_t absent) {
    return offset != 0 ? base::load<std::uint64_t>(data + offset, order) : absent;
  };
  const auto half = [=](std::size_t offset, std::size_t index) {
    return offset != 0 ? base::load<std::int32_t>(data + offset + 4 * index, order) : -1;
  };
  sample.id = word(layout.id, 0);
  sample.ip = word(layout.ip, 0);
  sample.pid = half(layout.tid, 0);
  sample.tid = half(layout.tid, 1);
  sample.time = word(layout.time, 0);
  sample.addr = word(layout.addr, 0);
  sample.cpu = half(layout.cpu, 0);
  sample.period = word(layout.period, attr.sample_period);
}

[[gnu::noinline]] void decode_any_sample(const Record& record, const perf_event_attr& attr,
                                         const SampleLayout& layout, Sample& sample) {
  base::ByteReader in = record.body();
  in.bytes(layout.fixed_size - Record::kHeaderSize);
  decode_fixed_part(record.data, in.order(), attr, layout, sample);
  const auto has = [&](std::uint64_t bit) { return (attr.sample_type & bit) != 0; };
  sample.counters = has(PERF_SAMPLE_READ) ? read_counters(in, attr.read_format) : Words();
  sample.callchain =
      has(PERF_SAMPLE_CALLCHAIN) ? read_words(in, in.read<std::uint64_t>()) : Words();
  sample.raw = has(PERF_SAMPLE_RAW) ? in.bytes(in.read<std::uint32_t>()) : std::string_view();
  sample.details_offset = static_cast<std::uint16_t>(record.size - in.rest().size());
}

}  // namespace

SampleLayout::SampleLayout(const perf_event_attr& attr) {
  const auto place = [&](std::uint64_t bit, std::uint8_t& offset) {
    if ((attr.sample_type & bit) == 0) return;
    if (offset == 0) offset = fixed_size;
    fixed_size += 8;
  };
  place(PERF_SAMPLE_IDENTIFIER, id);
  place(PERF_SAMPLE_IP, ip);
  place(PERF_SAMPLE_TID, tid);
  place(PERF_SAMPLE_TIME, time);
  place(PERF_SAMPLE_ADDR, addr);
  place(PERF_SAMPLE_ID, id);
  place(PERF_SAMPLE_STREAM_ID, stream_id);
  place(PERF_SAMPLE_CPU, cpu);
  place(PERF_SAMPLE_PERIOD, period);

  if (attr.sample_id_all == 0) return;
  const auto place_back = [&](std::uint64_t bit, std::uint8_t& distance) {
    if ((attr.sample_type & bit) == 0) return;
    trailer_size += 8;
    if (distance == 0) distance = trailer_size;
  };
  std::uint8_t unused = 0;
  place_back(PERF_SAMPLE_IDENTIFIER, trailer_id);
  place_back(PERF_SAMPLE_CPU, trailer_cpu);
  place_back(PERF_SAMPLE_STREAM_ID, unused);
  place_back(PERF_SAMPLE_ID, trailer_id);
  place_back(PERF_SAMPLE_TIME, trailer_time);
  place_back(PERF_SAMPLE_TID, trailer_tid);
}

[[gnu::flatten]] void decode_sample(const Record& record, const perf_event_attr& attr,
                                    const SampleLayout& layout, Sample& sample) {
  // Most samples have just their fixed part and a payload, in our own byte order.
  const std::size_t payload_at = layout.fixed_size + sizeof(std::uint32_t);
  const bool is_plain = (attr.sample_type & kVariableParts) == PERF_SAMPLE_RAW &&
                        record.block->order == std::endian::native && record.size >= payload_at;
  if (!is_plain) return decode_any_sample(record, attr, layout, sample);
  const auto size = base::load<std::uint32_t>(record.data + layout.fixed_size);
  if (size > record.size - payload_at) return decode_any_sample(record, attr, layout, sample);
  decode_fixed_part(record.data, std::endian::native, attr, layout, sample);
  sample.counters = Words();
  sample.callchain = Words();
  sample.raw = {record.data + payload_at, size};
  sample.details_offset = static_cast<std::uint16_t>(payload_at + size);
}

SampleDetails decode_details(const Record& record, const perf_event_attr& attr,
                             const Sample& sample) {
  base::ByteReader in = record.body();
  in.bytes(sample.details_offset - Record::kHeaderSize);
  const auto has = [&](std::uint64_t bit) { return (attr.sample_type & bit) != 0; };
  const auto word = [&](std::uint64_t bit) { return has(bit) ? in.read<std::uint64_t>() : 0; };

  SampleDetails details;
  if (has(PERF_SAMPLE_BRANCH_STACK)) details.branches = read_branches(in, attr);
  if (has(PERF_SAMPLE_REGS_USER)) {
    details.user_registers = read_registers(in, attr.sample_regs_user);
  }
  if (has(PERF_SAMPLE_STACK_USER)) details.user_stack = read_user_stack(in);
  details.weight = word(PERF_SAMPLE_WEIGHT_TYPE);
  if (has(PERF_SAMPLE_WEIGHT_STRUCT)) {
    details.instruction_latency = static_cast<std::uint16_t>(details.weight >> 32);
    details.weight &= UINT32_MAX;
  }
  details.data_source = word(PERF_SAMPLE_DATA_SRC);
  details.transaction = word(PERF_SAMPLE_TRANSACTION);
  if (has(PERF_SAMPLE_REGS_INTR)) {
    details.interrupt_registers = read_registers(in, attr.sample_regs_intr);
  }
  details.physical_address = word(PERF_SAMPLE_PHYS_ADDR);
  details.cgroup = word(PERF_SAMPLE_CGROUP);
  details.data_page_size = word(PERF_SAMPLE_DATA_PAGE_SIZE);
  details.code_page_size = word(PERF_SAMPLE_CODE_PAGE_SIZE);
  return details;
}

Stamp decode_trailer(const Record& record, const SampleLayout& layout) {
  record.body().bytes(layout.trailer_size);
  const char* end = record.data + record.size;
  const std::endian order = record.block->order;
  Stamp stamp;
  if (layout.trailer_time != 0) {
    stamp.time = base::load<std::uint64_t>(end - layout.trailer_time, order);
  }
  if (layout.trailer_tid != 0) {
    stamp.pid = base::load<std::int32_t>(end - layout.trailer_tid, order);
    stamp.tid = base::load<std::int32_t>(end - layout.trailer_tid + 4, order);
  }
  if (layout.trailer_cpu != 0) {
    stamp.cpu = base::load<std::int32_t>(end - layout.trailer_cpu, order);
  }
  return stamp;
}

}  // namespace trace::data
