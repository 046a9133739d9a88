#include "trace/data/sideband.h"

#include <sys/mman.h>

namespace trace::data {

MmapRecord decode_mmap(const Record& record) {
  base::ByteReader in = record.body();
  MmapRecord map{.pid = in.read<std::int32_t>(),
                 .tid = in.read<std::int32_t>(),
                 .start = in.read<std::uint64_t>(),
                 .length = in.read<std::uint64_t>(),
                 .file_offset = in.read<std::uint64_t>(),
                 .executable = (record.misc & PERF_RECORD_MISC_MMAP_DATA) == 0};
  if (record.type == PERF_RECORD_MMAP2) {
    base::ByteReader identity = in.take(24);
    if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      map.build_id = identity.rest().substr(4, static_cast<unsigned char>(identity.rest()[0]));
    } else {
      map.major = identity.read<std::uint32_t>();
      map.minor = identity.read<std::uint32_t>();
      map.inode = identity.read<std::uint64_t>();
      map.generation = identity.read<std::uint64_t>();
    }
    map.protection = in.read<std::uint32_t>();
    map.flags = in.read<std::uint32_t>();
    map.executable = (map.protection & PROT_EXEC) != 0;
  }
  map.path = until_nul(in.rest());
  return map;
}

CommRecord decode_comm(const Record& record) {
  base::ByteReader in = record.body();
  return {.pid = in.read<std::int32_t>(),
          .tid = in.read<std::int32_t>(),
          .comm = until_nul(in.rest()),
          .exec = (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
}

TaskRecord decode_task(const Record& record) {
  base::ByteReader in = record.body();
  return {.pid = in.read<std::int32_t>(),
          .parent_pid = in.read<std::int32_t>(),
          .tid = in.read<std::int32_t>(),
          .parent_tid = in.read<std::int32_t>()};
}

SwitchRecord decode_switch(const Record& record) {
  SwitchRecord result{.is_out = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0};
  result.is_preempted = result.is_out && (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
  if (record.type == PERF_RECORD_SWITCH_CPU_WIDE) {
    base::ByteReader in = record.body();
    result.other_pid = in.read<std::int32_t>();
    result.other_tid = in.read<std::int32_t>();
  }
  return result;
}

std::uint64_t decode_lost(const Record& record) {
  base::ByteReader in = record.body();
  if (record.type == PERF_RECORD_LOST) in.read<std::uint64_t>();  // An id.
  return in.read<std::uint64_t>();
}

KsymbolRecord decode_ksymbol(const Record& record) {
  base::ByteReader in = record.body();
  KsymbolRecord symbol{.start = in.read<std::uint64_t>(), .length = in.read<std::uint32_t>()};
  in.read<std::uint16_t>();  // What kind of code it is.
  symbol.removed = (in.read<std::uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
  symbol.name = until_nul(in.rest());
  return symbol;
}

}  // namespace trace::data
