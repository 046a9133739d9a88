#include "trace/record/task_watch.h"

#include <algorithm>

#include "trace/data/sideband.h"

namespace trace::record {
namespace {

/// Names beyond these would only lengthen a warning.
constexpr std::size_t kMostNames = 8;

void add_name(std::set<std::string>& names, const std::string& comm) {
  if (names.size() < kMostNames) names.insert(comm.empty() ? "a task" : comm);
}

/// The kernel maps a page of its own code into each program, near the top of the address space.
bool is_of_32_bit_program(const data::MmapRecord& map) {
  return (map.path == "[vdso]" || map.path == "[sigpage]") && map.start <= UINT32_MAX;
}

}  // namespace

void TaskWatch::see(std::string_view records) {
  data::Block block;
  block.bytes = records;
  block.name = "the tracker's ring";
  for (std::size_t at = 0; at < records.size();) {
    const data::Record record = data::Record::at(block, &block.bytes[at]);
    at += record.size;
    const auto time = [&] { return data::decode_trailer(record, layout_).time; };
    if (record.type == PERF_RECORD_COMM) {
      const data::CommRecord comm = data::decode_comm(record);
      History& thread = threads_[comm.tid];
      if (time() < thread.executed) continue;
      thread.comm = comm.comm;
      if (comm.exec) thread.executed = time();
    } else if (record.type == PERF_RECORD_MMAP2) {
      const data::MmapRecord map = data::decode_mmap(record);
      History& thread = threads_[map.tid];
      thread.mapped = std::max(thread.mapped, time());
      if (is_of_32_bit_program(map)) add_name(compat_, thread.comm);
    } else if (record.type == PERF_RECORD_EXIT) {
      const pid_t exited = data::decode_task(record).tid;
      threads_[exited].exited = std::max(threads_[exited].exited, time());
      exits_.push_back(exited);
      saw_exit_ = true;
    } else if (record.type == PERF_RECORD_LOST) {
      lost_ += data::decode_lost(record);
    }
  }
}

void TaskWatch::end_round() {
  for (const pid_t thread : earlier_exits_) judge_exit(thread);
  earlier_exits_ = std::exchange(exits_, {});
}

void TaskWatch::judge_exit(pid_t thread) {
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return;
  const History& history = found->second;
  // When another thread than the first calls exec, the first exits and hands over its id.
  if (history.exited < history.executed) return;
  if (history.mapped < history.executed) add_name(privileged_, history.comm);
  threads_.erase(found);
}

}  // namespace trace::record
