#pragma once
#include <cstdint>
#include <string_view>

#include "trace/data/record.h"

// The records that say what runs where. Views point into the record; a short record throws.
namespace trace::data {

/// MMAP or MMAP2.
struct MmapRecord {
  std::int32_t pid = 0;  // -1 for the kernel and its modules.
  std::int32_t tid = 0;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t file_offset = 0;
  std::string_view build_id;  // Raw bytes; usually empty.
  bool executable = true;
  std::string_view path;
  // Only in MMAP2. With a build-id there is no device or inode.
  std::uint32_t major = 0, minor = 0;
  std::uint64_t inode = 0, generation = 0;
  std::uint32_t protection = 0;  // PROT_*
  std::uint32_t flags = 0;       // MAP_*
};
[[nodiscard]] MmapRecord decode_mmap(const Record& record);

struct CommRecord {
  std::int32_t pid = 0;
  std::int32_t tid = 0;
  std::string_view comm;
  bool exec = false;
};
[[nodiscard]] CommRecord decode_comm(const Record& record);

/// FORK or EXIT.
struct TaskRecord {
  std::int32_t pid = 0;
  std::int32_t parent_pid = 0;
  std::int32_t tid = 0;
  std::int32_t parent_tid = 0;
};
[[nodiscard]] TaskRecord decode_task(const Record& record);

/// SWITCH or SWITCH_CPU_WIDE.
struct SwitchRecord {
  bool is_out = false;
  bool is_preempted = false;
  /// The task that comes next, or that came before. Only SWITCH_CPU_WIDE names it.
  std::int32_t other_pid = -1;
  std::int32_t other_tid = -1;
};
[[nodiscard]] SwitchRecord decode_switch(const Record& record);

/// The count in LOST or LOST_SAMPLES.
[[nodiscard]] std::uint64_t decode_lost(const Record& record);

/// Code that the kernel generated, such as a BPF program.
struct KsymbolRecord {
  std::uint64_t start = 0;
  std::uint32_t length = 0;
  bool removed = false;
  std::string_view name;
};
[[nodiscard]] KsymbolRecord decode_ksymbol(const Record& record);

}  // namespace trace::data
