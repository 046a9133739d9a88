#pragma once
#include <cstdint>
#include <map>

#include "trace/model/image.h"

namespace trace::model {

struct Map {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t bias = 0;  // An address less this is the address within the image.
  Image* image = nullptr;
};

/// What is mapped where in one process, or in the kernel.
class AddressSpace {
 public:
  /// Replaces what `map` overlaps. `version` must never have been used before, by any space.
  void add(const Map& map, std::uint64_t version);

  /// Valid until the next change; null if nothing is there.
  [[nodiscard]] const Map* find(std::uint64_t address) const;
  /// Spaces of the same version have the same maps. An empty one has version 0.
  [[nodiscard]] std::uint64_t version() const { return version_; }

 private:
  std::map<std::uint64_t, Map> by_end_;
  std::uint64_t version_ = 0;
};

}  // namespace trace::model
