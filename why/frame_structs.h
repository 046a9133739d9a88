#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "dwarf/debug_info.h"

namespace why {

/// Where a function keeps structs in its frame, with those of its inlined calls. The debuginfo is
/// read at the first question, which few functions get.
class FrameStructs {
 public:
  FrameStructs() = default;
  /// `debug_info` must outlive this.
  FrameStructs(const dwarf::Die& function, dwarf::DebugInfo& debug_info)
      : function_(function), debug_info_(&debug_info) {}

  /// `offset` counts from the caller's stack pointer. False if the frame has another base.
  [[nodiscard]] bool include(std::int64_t offset) const;

 private:
  struct Extent {
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  [[nodiscard]] std::vector<Extent> read() const;

  dwarf::Die function_;
  dwarf::DebugInfo* debug_info_ = nullptr;
  mutable std::optional<std::vector<Extent>> extents_;
};

}  // namespace why
