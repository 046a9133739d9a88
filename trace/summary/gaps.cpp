#include "trace/summary/gaps.h"

#include <algorithm>

namespace trace::summary {

void Gaps::add(std::uint64_t begin, std::uint64_t end) {
  constexpr std::size_t kMaxGaps = 4096;
  for (auto gap = begin_by_end_.lower_bound(begin);
       gap != begin_by_end_.end() && gap->second <= end; gap = begin_by_end_.erase(gap)) {
    begin = std::min(begin, gap->second);
    end = std::max(end, gap->first);
  }
  begin_by_end_[end] = begin;
  if (begin_by_end_.size() > kMaxGaps) {  // The oldest two become one.
    const std::uint64_t oldest = begin_by_end_.extract(begin_by_end_.begin()).mapped();
    begin_by_end_.begin()->second = oldest;
  }
}

}  // namespace trace::summary
