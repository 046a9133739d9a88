#include "bpf/rings.h"

#include <sys/ioctl.h>

#include <cerrno>
#include <cstring>

#include "base/byte_reader.h"
#include "trace/data/encode.h"
#include "trace/record/perf_event.h"
#include "trace/record/plan.h"
#include "trace/record/synthesize.h"
#include "trace/record/system.h"

namespace bpf {
namespace {

/// The kernel adds the stack, just as it would to the event's own sample. The rest is the Header's.
perf_event_attr output_attr(const perf_event_attr& shown) {
  constexpr std::uint64_t kOfStacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                                      PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR;
  perf_event_attr attr{
      .type = PERF_TYPE_SOFTWARE, .size = PERF_ATTR_SIZE_VER7, .config = PERF_COUNT_SW_BPF_OUTPUT};
  attr.sample_period = 1;
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_RAW | (shown.sample_type & kOfStacks);
  attr.sample_regs_user = shown.sample_regs_user;
  attr.sample_regs_intr = shown.sample_regs_intr;
  attr.sample_stack_user = shown.sample_stack_user;
  attr.exclude_callchain_user = shown.exclude_callchain_user;
  return attr;
}

template <typename Number>
void overwrite(std::string& bytes, std::size_t offset, Number number) {
  std::memcpy(&bytes[offset], &number, sizeof number);
}

}  // namespace

Rings::Rings(const Memory& memory, const perf_event_attr& shown, std::vector<SampleType> types,
             std::uint64_t pages, bool immediate)
    : memory_(memory),
      has_stacks_((shown.sample_type & PERF_SAMPLE_CALLCHAIN) != 0),
      types_(std::move(types)) {
  const perf_event_attr attr = output_attr(shown);
  perf_event_attr stackless = attr;
  stackless.exclude_callchain_kernel = stackless.exclude_callchain_user = 1;
  for (const int cpu : trace::record::online_cpus()) {
    const trace::record::Placement placement{.thread = -1, .cpu = cpu};
    const trace::record::Ring& ring = rings_.emplace_back(cpu, attr, pages, immediate);
    const auto add_output = [&](const perf_event_attr& own, const Map& map) {
      const int output = outputs_.emplace_back(trace::record::open_event(own, placement)).get();
      if (output < 0) throw trace::record::open_error(errno, "BPF's output", own, placement);
      if (::ioctl(output, PERF_EVENT_IOC_SET_OUTPUT, ring.fd()) != 0)
        throw base::system_error(errno, "cannot join BPF's output to a ring");
      map.put(&cpu, &output);
    };
    add_output(attr, memory.rings);
    if (memory.stackless_rings) add_output(stackless, memory.stackless_rings);
  }
}

std::vector<int> Rings::descriptors() const {
  std::vector<int> all;
  for (const trace::record::Ring& ring : rings_) all.push_back(ring.fd());
  return all;
}

void Rings::add_sample(std::string_view record) {
  const char* at = record.data() + sizeof(perf_event_header);
  const auto take = [&](std::size_t size) {
    return std::string_view(std::exchange(at, at + size), size);
  };
  const auto own_ip = base::load<std::uint64_t>(take(8).data());
  const std::string_view stack = take(has_stacks_ ? 8 + 8 * base::load<std::uint64_t>(at) : 0);
  const std::string_view sent = take(base::load<std::uint32_t>(take(4).data()));
  const std::string_view user_stack(at, record.end());
  Header header;
  std::memcpy(&header, sent.data() + memory_.key.size, sizeof header);
  const SampleType& type = types_.at(header.type);

  constexpr std::uint64_t kPeriod = 1;
  const std::size_t start = shaped_.size();
  shaped_ += record.substr(0, sizeof(perf_event_header));
  trace::data::append(shaped_, type.id, header.ip, header.pid, header.tid, header.time,
                      std::uint64_t{header.cpu}, kPeriod);
  const std::size_t stack_start = shaped_.size();
  shaped_ += stack;
  // At an exit, the stack is to look as if the function had returned.
  for (std::size_t frame = 8; (header.flags & Header::kIsAtExit) != 0 && frame < stack.size();
       frame += 8) {
    if (base::load<std::uint64_t>(stack.data() + frame) != own_ip) continue;
    overwrite(shaped_, stack_start + frame, header.ip);
    break;
  }

  // A payload and the word with its size end on a multiple of 8.
  const std::uint32_t padded = (header.size + 4 + 7) / 8 * 8 - 4;
  trace::data::append(shaped_, padded, type.format);
  shaped_ += sent.substr(appendix_size() + sizeof type.format, header.size - sizeof type.format);
  shaped_.append(padded - header.size, '\0');
  shaped_ += user_stack;
  shaped_ += sent.substr(0, appendix_size());
  overwrite(shaped_, start + offsetof(perf_event_header, size),
            static_cast<std::uint16_t>(shaped_.size() - start));
  ++samples_;
}

/// The kernel tells of losses just before the next sample that fits, whose time they get.
void Rings::add_loss(std::uint64_t count, std::size_t sample, int cpu) {
  const auto time = base::load<std::uint64_t>(&shaped_[sample + trace::record::kSampleTimeOffset]);
  std::string body;
  trace::data::append(body, types_.front().id, count);
  shaped_.insert(sample,
                 trace::record::encode_stamped(PERF_RECORD_LOST, std::move(body), 0,
                                               {.time = time, .cpu = cpu}, types_.front().id));
}

void Rings::drain(const trace::record::Sink& sink) {
  constexpr std::size_t kLostCountOffset = 16;
  for (trace::record::Ring& ring : rings_) {
    std::uint64_t lost = 0;
    ring.drain([&](std::string_view records) {
      shaped_.clear();
      while (!records.empty()) {
        const perf_event_header header = trace::record::header_at(records.data());
        const std::string_view record = records.substr(0, header.size);
        records.remove_prefix(header.size);
        if (header.type == PERF_RECORD_LOST)
          lost += base::load<std::uint64_t>(record.data() + kLostCountOffset);
        if (header.type != PERF_RECORD_SAMPLE) continue;
        const std::size_t start = shaped_.size();
        add_sample(record);
        if (lost > 0) add_loss(std::exchange(lost, 0), start, ring.cpu());
      }
      sink(shaped_);
    });
  }
}

}  // namespace bpf
