#include "trace/script/record_text.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include "base/text.h"
#include "elf/notes.h"
#include "trace/data/sideband.h"

namespace trace::script {
namespace {

using data::Record;

/// As printf's "%#x" has it: 0 has no prefix.
std::string hex(std::uint64_t number) {
  return number == 0 ? "0" : fmt::format("{:#x}", number);
}

std::string describe_map(const Record& record) {
  const data::MmapRecord map = data::decode_mmap(record);
  std::string identity;
  std::string access = map.executable ? "x" : "r";
  if (record.type == PERF_RECORD_MMAP2) {
    identity =
        (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0
            ? " <" + elf::to_hex(map.build_id) + '>'
            : fmt::format(" {:02x}:{:02x} {} {}", map.major, map.minor, map.inode, map.generation);
    access = {(map.protection & PROT_READ) != 0 ? 'r' : '-',
              (map.protection & PROT_WRITE) != 0 ? 'w' : '-', map.executable ? 'x' : '-',
              (map.flags & MAP_SHARED) != 0 ? 's' : 'p'};
  }
  return fmt::format(" {}/{}: [{}({}) @ {}{}]: {} {}", map.pid, map.tid, hex(map.start),
                     hex(map.length), hex(map.file_offset), identity, access,
                     base::printable(map.path));
}

std::string describe_switch(const Record& record) {
  const data::SwitchRecord change = data::decode_switch(record);
  const std::string direction = change.is_out ? "OUT" : "IN";
  std::string text =
      fmt::format(" {:<11}", change.is_preempted ? direction + " preempt" : direction);
  if (record.type == PERF_RECORD_SWITCH) return text;
  return fmt::format("{}  {} pid/tid: {:5}/{:<5}", text, change.is_out ? "next" : "prev",
                     change.other_pid, change.other_tid);
}

std::string describe_sample(const Record& record, const data::EventAttr& event) {
  data::Sample sample;
  data::decode_sample(record, event.attr, event.layout, sample);
  std::string text = fmt::format("(IP, {:#x}): {}/{}: {:#x} period: {} addr: {:#x}", record.misc,
                                 sample.pid, sample.tid, sample.ip, sample.period, sample.addr);
  if (!sample.callchain.empty())
    text += fmt::format("\n... FP chain: nr:{}", sample.callchain.size());
  for (std::size_t index = 0; index < sample.callchain.size(); ++index) {
    text += fmt::format("\n..... {:2}: {:016x}", index, sample.callchain[index]);
  }
  return text;
}

std::string describe(const Record& record, const data::EventAttr* event) {
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return event != nullptr ? describe_sample(record, *event) : "";
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return describe_map(record);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      return describe_switch(record);
    case PERF_RECORD_COMM: {
      const data::CommRecord comm = data::decode_comm(record);
      return fmt::format("{}: {}:{}/{}", comm.exec ? " exec" : "", base::printable(comm.comm),
                         comm.pid, comm.tid);
    }
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const data::TaskRecord task = data::decode_task(record);
      return fmt::format("({}:{}):({}:{})", task.pid, task.tid, task.parent_pid, task.parent_tid);
    }
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
      return fmt::format(": lost {}", data::decode_lost(record));
    default:
      return {};
  }
}

}  // namespace

std::string type_name(std::uint32_t type) {
  const std::string_view name = data::record_name(type);
  return name.empty() ? fmt::format("UNKNOWN_{}", type) : std::string(name);
}

std::string describe_record(const Record& record, const data::EventAttr* event) {
  return "PERF_RECORD_" + type_name(record.type) + describe(record, event);
}

}  // namespace trace::script
