#pragma once
#include <cstdint>
#include <map>

namespace trace::summary {

/// The stretches of time in which some CPU lost events. Whatever is concluded from two events holds
/// only if nothing is missing between them.
class Gaps {
 public:
  void add(std::uint64_t begin, std::uint64_t end);
  /// Whether an event may be missing between two that were seen at these times.
  [[nodiscard]] bool between(std::uint64_t begin, std::uint64_t end) const {
    const auto next = begin_by_end_.upper_bound(begin);
    return next != begin_by_end_.end() && next->second < end;
  }

 private:
  std::map<std::uint64_t, std::uint64_t> begin_by_end_;  // They do not overlap.
};

}  // namespace trace::summary
