#include "trace/profile/thread_counts.h"

#include <map>
#include <tuple>

#include "base/error.h"

namespace trace::profile {

format::Sheet sum_thread_counts(std::span<const model::ThreadCount> counts) {
  if (counts.empty()) {
    throw base::Error({.message = "the recording has no counts of threads",
                       .hint = "record with -s, or count samples with --sort tid -n"});
  }
  std::map<std::tuple<std::int64_t, std::int64_t, std::string>, std::uint64_t> sums;
  for (const model::ThreadCount& one : counts) {
    if (!one.type->attr->is_dummy()) sums[{one.pid, one.tid, one.type->name}] += one.count;
  }
  format::Sheet sheet({{"pid", "PID"}, {"tid", "TID"}, {"event", "Event"}, {"count", "Count"}});
  for (const auto& [key, count] : sums) {
    const auto& [pid, tid, event] = key;
    sheet.add({pid, tid, event, count});
  }
  return sheet;
}

}  // namespace trace::profile
