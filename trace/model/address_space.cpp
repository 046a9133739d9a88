#include "trace/model/address_space.h"

namespace trace::model {

/// As with mmap(), the new map replaces what it overlaps. Of an old one, a part may be left before
/// it, after it, or both.
void AddressSpace::add(const Map& map, std::uint64_t version) {
  if (map.end <= map.start) return;
  version_ = version;
  auto next = by_end_.upper_bound(map.start);
  while (next != by_end_.end() && next->second.start < map.end) {
    Map& old = next->second;
    if (old.start < map.start) by_end_[map.start] = {old.start, map.start, old.bias, old.image};
    if (old.end > map.end) {
      old.start = map.end;
      break;
    }
    next = by_end_.erase(next);
  }
  by_end_[map.end] = map;
}

const Map* AddressSpace::find(std::uint64_t address) const {
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.start <= address ? &found->second : nullptr;
}

}  // namespace trace::model
