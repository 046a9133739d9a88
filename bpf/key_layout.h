#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "bpf/job.h"

namespace bpf {

/// The most that the kernel allows for a map's key.
constexpr std::uint32_t kMaxKeySize = 512;

/// Where the parts of a key lie. It starts with the type and with marks, 32 bits each.
///
/// When hits are counted, their keys need only differ wherever their rows or ranges do. The first
/// hit with each key is sent, and its row is found as for any other event.
struct KeyLayout {
  struct Part {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  static constexpr std::uint32_t kMarksOffset = 4;
  /// Each column has a mark, and so do the sum, the distribution and its sign.
  static constexpr std::size_t kMaxColumns = 28;

  /// Throws if the key is too wide.
  explicit KeyLayout(const Job& job);

  std::uint32_t size = 0;  // 0 if the job has no keys.
  std::vector<Part> columns;
  std::optional<std::uint32_t> range;  // Of the distribution.
  std::optional<std::uint32_t> stack;  // A hash of it.
  bool is_type_alone = false;
};

}  // namespace bpf
