#include "tests/trace/recording.h"

#include <fmt/ranges.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/text.h"

namespace tests {
namespace {

constexpr std::uint64_t kMagic = 0x32454c4946524550;
constexpr std::size_t kAttrSize = 128;
constexpr std::uint64_t kFirstId = 100;

int pid_of(int tid) {
  return tid > 100 ? tid / 100 * 100 : tid;
}

std::size_t size_of(std::string_view type) {
  static const std::map<std::string_view, std::size_t> kSizes = {
      {"char", 1},  {"u8", 1},  {"s8", 1},  {"u16", 2}, {"s16", 2},
      {"short", 2}, {"u32", 4}, {"s32", 4}, {"int", 4}};
  return kSizes.contains(type) ? kSizes.at(type) : 8;
}

}  // namespace

Bytes& Bytes::number(std::uint64_t value, std::size_t size) {
  for (std::size_t index = 0; index < size; ++index) {
    bytes +=
        static_cast<char>(value >> 8 * (order_ == std::endian::little ? index : size - 1 - index));
  }
  return *this;
}

Bytes& Bytes::add(std::string_view more) {
  bytes += more;
  return *this;
}

Bytes& Bytes::padded(std::string_view text) {
  return add(text).add(std::string(8 - text.size() % 8, '\0'));
}

int Recording::counter(const std::string& name) {
  events_.push_back({.name = name, .has_stacks = stacks_});
  return static_cast<int>(events_.size()) - 1;
}

int Recording::tracepoint(const std::string& name, std::string_view fields,
                          std::string_view print_format) {
  const int number = counter(name);
  Event& event = events_.back();
  event.format = fmt::format(
      "name: {}\nID: {}\nformat:\n"
      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
      "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
      "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
      name.substr(name.find(':') + 1), kFirstId + number);
  std::size_t offset = 8;
  for (std::string_view field : base::split(fields, ';')) {
    field = base::trim(field);
    if (field.empty()) continue;
    const std::string_view type = field.substr(0, field.rfind(' '));
    const bool is_located = type.starts_with("__data_loc");
    std::size_t size = is_located ? 4 : size_of(type);
    if (field.ends_with(']')) size *= std::stoul(std::string(field.substr(field.rfind('[') + 1)));
    const bool is_signed = type == "int" || type == "long" || type == "short" || type == "s8" ||
                           type == "s16" || type == "s32" || type == "s64";
    event.format += fmt::format("\tfield:{};\toffset:{};\tsize:{};\tsigned:{:d};\n", field, offset,
                                size, is_signed);
    event.slots.push_back({offset, size, is_located});
    offset += size;
  }
  event.format += fmt::format("\nprint fmt: {}\n", print_format);
  return number;
}

int Recording::probe(const std::string& name, std::string_view fields,
                     std::string_view print_format) {
  const std::size_t end = print_format.find("\", ");
  return tracepoint(name, fmt::format("unsigned long __probe_ip; {}", fields),
                    fmt::format("\"(%lx) {}\", REC->__probe_ip{}", print_format.substr(1, end - 1),
                                print_format.substr(end + 1)));
}

void Recording::record(std::uint32_t type, std::string_view body, int misc) {
  records_.u32(type).u16(misc).u16(8 + body.size()).add(body);
}

void Recording::sideband(std::uint32_t type, Bytes body, int tid, std::uint64_t time, int misc) {
  record(type, body.u32(pid_of(tid)).u32(tid).u64(time).u32(0).u32(0).u64(kFirstId).bytes, misc);
}

void Recording::comm(int tid, std::string_view name, std::uint64_t time) {
  sideband(PERF_RECORD_COMM, Bytes(order_).u32(pid_of(tid)).u32(tid).padded(name), tid, time);
}

void Recording::fork(int tid, int parent, std::uint64_t time) {
  sideband(PERF_RECORD_FORK,
           Bytes(order_).u32(pid_of(tid)).u32(pid_of(parent)).u32(tid).u32(parent).u64(time), tid,
           time);
}

void Recording::mmap(int tid, std::uint64_t start, std::uint64_t size, std::uint64_t offset,
                     std::string_view path, std::string_view build_id, std::uint64_t time) {
  Bytes body(order_);
  body.u32(pid_of(tid)).u32(tid).u64(start).u64(size).u64(offset);
  body.number(build_id.size(), 1)
      .number(0, 3)
      .add(build_id)
      .add(std::string(20 - build_id.size(), '\0'));
  sideband(PERF_RECORD_MMAP2, body.u32(5).u32(2).padded(path), tid, time,
           (tid == -1 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
               (build_id.empty() ? 0 : PERF_RECORD_MISC_MMAP_BUILD_ID));
}

void Recording::kernel(const Words& functions, std::uint64_t size) {
  functions_ = functions;
  // As after a reboot, the symbols lie elsewhere than they did in the recording.
  const std::uint64_t text = kKernel + 0x200000;
  std::string symbols = fmt::format("{:x} T _text\n", text);
  for (const std::string& name : functions)
    symbols += fmt::format("{:x} T {}\n", at(name, 0) - kKernel + text, name);
  folder_.write("kallsyms", symbols);
  mmap(-1, kKernel, size, kKernel, "[kernel.kallsyms]_text");
}

std::uint64_t Recording::at(std::string_view function, std::uint64_t offset) const {
  const auto found = std::ranges::find(functions_, function);
  if (found == functions_.end()) throw std::invalid_argument(std::string(function));
  return kKernel + 0x100 * (found - functions_.begin() + 1) + offset;
}

std::vector<std::uint64_t> Recording::stack(const Words& functions) const {
  std::vector<std::uint64_t> chain{PERF_CONTEXT_KERNEL};
  for (const std::string& name : functions) chain.push_back(at(name));
  return chain;
}

std::string Recording::payload(int event, const std::vector<Cell>& values, int tid) const {
  const std::vector<Slot>& slots = events_.at(event).slots;
  Bytes fixed(order_);
  fixed.u16(kFirstId + event).number(1, 1).number(2, 1).u32(tid);
  std::string tail;
  for (std::size_t index = 0; index < slots.size(); ++index) {
    const Slot& slot = slots[index];
    const Cell value = index < values.size() ? values[index] : Cell(0);
    if (const auto* number = std::get_if<std::int64_t>(&value); number && slot.size <= 8) {
      fixed.number(*number, slot.size);
      continue;
    }
    std::string text = value.index() == 0 ? "" : std::get<std::string>(value);
    if (slot.is_located) {
      fixed.u32((text.size() + 1) << 16 | (slots.back().offset + slots.back().size + tail.size()));
      tail += text + '\0';
    } else {
      text.resize(slot.size);
      fixed.add(text);
    }
  }
  return fixed.bytes + tail;
}

void Recording::sample(int event, const Hit& hit) {
  Bytes body(order_);
  const std::uint64_t ip = hit.ip == 0 && hit.stack.size() > 1 ? hit.stack[1] : hit.ip;
  body.u64(kFirstId + event)
      .u64(ip)
      .u32(pid_of(hit.tid))
      .u32(hit.tid)
      .u64(hit.time)
      .u32(hit.cpu)
      .u32(0)
      .u64(hit.period);
  if (events_.at(event).has_stacks) {
    body.u64(hit.stack.size());
    for (const std::uint64_t address : hit.stack) body.u64(address);
  }
  if (!events_.at(event).format.empty()) {
    std::string raw = payload(event, hit.values, hit.tid);
    raw.resize((raw.size() + 11) / 8 * 8 - 4);
    body.u32(raw.size()).add(raw);
  }
  if (cpu_state_) {
    body.u64(hit.branches.size());
    for (const Call& call : hit.branches) {
      // Bit fields: mispredicted, three others, 16 bits of cycles, and 4 of the kind.
      const std::uint64_t kind = PERF_BR_CALL;
      body.u64(call.from).u64(call.to).u64(order_ == std::endian::little
                                               ? 1 | call.cycles << 4 | kind << 20
                                               : 1ULL << 63 | call.cycles << 44 | kind << 40);
    }
    body.u64(PERF_SAMPLE_REGS_ABI_64).u64(hit.registers[0]).u64(hit.registers[1]);
  }
  record(PERF_RECORD_SAMPLE, body.bytes, hit.mode);
}

void Recording::lost(std::uint64_t count, std::uint64_t time) {
  sideband(PERF_RECORD_LOST, Bytes(order_).u64(kFirstId).u64(count), 7, time);
}

std::string Recording::attr(std::size_t event) const {
  const bool is_tracepoint = !events_[event].format.empty();
  Bytes out(order_);
  out.u32(is_tracepoint ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE)
      .u32(kAttrSize)
      .u64(is_tracepoint ? kFirstId + event : 0)
      .u64(1);
  out.u64(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
          PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | (is_tracepoint ? PERF_SAMPLE_RAW : 0) |
          (events_[event].has_stacks ? PERF_SAMPLE_CALLCHAIN : 0) |
          (cpu_state_ ? PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_INTR : 0));
  // A big-endian compiler counts bit fields from the top.
  const auto flag = [&](int bit) {
    return std::uint64_t{1} << (order_ == std::endian::little ? bit : 63 - bit);
  };
  constexpr int kSampleIdAll = 18;
  constexpr int kDeferCallchain = 38;
  out.u64(0).u64(flag(kSampleIdAll) | (defers_stacks_ ? flag(kDeferCallchain) : 0));
  out.bytes.resize(offsetof(perf_event_attr, sample_regs_intr));
  out.u64(cpu_state_ ? 0x101 : 0);
  out.bytes.resize(kAttrSize);
  return out.bytes;
}

std::string Recording::tracing_data() const {
  using namespace std::string_view_literals;
  Bytes out(order_);
  out.add("\x17\x08\x44tracing0.6\0"sv)
      .number(order_ == std::endian::big, 1)
      .number(8, 1)
      .u32(4096);
  out.add("header_page\0"sv).u64(0).add("header_event\0"sv).u64(0).u32(0);
  out.u32(std::ranges::count_if(events_, [](const Event& event) { return !event.format.empty(); }));
  for (const Event& event : events_) {
    if (event.format.empty()) continue;
    out.add(event.name.substr(0, event.name.find(':')))
        .number(0, 1)
        .u32(1)
        .u64(event.format.size())
        .add(event.format);
  }
  const std::string_view strings = "0xffffffff82000000 : \"a constant\"\n";
  out.u32(0).u32(strings.size()).add(strings).u64(0);
  out.bytes.resize((out.bytes.size() + 7) / 8 * 8);
  return out.bytes;
}

std::string Recording::event_names() const {
  Bytes out(order_);
  out.u32(events_.size()).u32(kAttrSize);
  for (std::size_t event = 0; event < events_.size(); ++event) {
    const std::string name = Bytes().padded(events_[event].name).bytes;
    out.add(attr(event)).u32(1).u32(name.size()).add(name).u64(kFirstId + event);
  }
  return out.bytes;
}

std::string Recording::file() const {
  const std::size_t attrs = 104 + 8 * events_.size();
  const std::size_t data = attrs + (kAttrSize + 16) * events_.size();
  Bytes out(order_);
  out.u64(kMagic)
      .u64(104)
      .u64(kAttrSize + 16)
      .u64(attrs)
      .u64(data - attrs)
      .u64(data)
      .u64(records_.bytes.size())
      .u64(0)
      .u64(0);
  out.u64(1 << 1 | 1 << 3 | 1 << 6 | 1 << 12).u64(0).u64(0).u64(0);
  for (std::size_t event = 0; event < events_.size(); ++event) out.u64(kFirstId + event);
  for (std::size_t event = 0; event < events_.size(); ++event)
    out.add(attr(event)).u64(104 + 8 * event).u64(8);
  out.add(records_.bytes);
  const Words features{tracing_data(), Bytes(order_).u32(8).padded("box").bytes,
                       Bytes(order_).u32(8).padded("x86_64").bytes, event_names()};
  std::size_t next = out.bytes.size() + 16 * features.size();
  for (const std::string& feature : features) {
    out.u64(next).u64(feature.size());
    next += feature.size();
  }
  for (const std::string& feature : features) out.add(feature);
  return out.bytes;
}

std::string Recording::pipe() const {
  Bytes out(order_);
  out.u64(kMagic).u64(16);
  for (std::size_t event = 0; event < events_.size(); ++event) {
    out.u32(64).u16(0).u16(16 + kAttrSize).add(attr(event)).u64(kFirstId + event);
  }
  out.u32(80).u16(0).u16(16 + event_names().size()).u64(12).add(event_names());
  out.u32(66).u16(0).u16(16).u32(tracing_data().size()).u32(0).add(tracing_data());
  return out.add(records_.bytes).bytes;
}

Outcome Recording::run(Words arguments) {
  arguments.insert(arguments.end(), {"-i", folder_.write("perf.data", file())});
  if (!functions_.empty())
    arguments.insert(arguments.end(), {"--kallsyms", folder_.path("kallsyms")});
  return ktrace(std::move(arguments));
}

std::string Recording::output(const Words& arguments) {
  const Outcome outcome = run(arguments);
  if (outcome.status != 0)
    throw std::runtime_error(fmt::format("status {}: {}", outcome.status, outcome.err));
  return outcome.out;
}

Outcome ktrace(Words arguments, const std::string& input) {
  arguments.insert(arguments.begin(), KTRACE);
  return run_capped(std::move(arguments), input);
}

Words squeezed(std::string_view text) {
  Words result;
  for (const std::string_view line : base::lines(text)) {
    if (!base::trim(line).empty())
      result.push_back(fmt::format("{}", fmt::join(base::words(line), " ")));
  }
  return result;
}

}  // namespace tests
