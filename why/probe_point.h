#pragma once
#include <cstdint>
#include <optional>

#include "why/functions.h"

namespace why {

/// Where a probe sits, and what it reads beside the stack pointer.
struct ProbePoint {
  enum class Kind : std::uint8_t {
    entry,         // The return address.
    node,          // The flags, or the register through which it calls or jumps.
    return_probe,  // The result. This is the kernel's, which fires once the call has returned.
    exit,          // The result, at a return instruction of a program.
  };

  Kind kind = Kind::entry;
  const FollowedFunction* function = nullptr;
  std::optional<Place> place;  // Of a node.
  std::uint64_t address = 0;
  /// An exit that other functions use too, so that a hit counts only if its call is known.
  bool is_shared = false;

  [[nodiscard]] bool ends_call() const { return kind == Kind::return_probe || kind == Kind::exit; }
};

/// One firing of a probe.
struct Hit {
  const ProbePoint* point = nullptr;
  std::uint64_t stack = 0;
  std::uint64_t value = 0;  // What ProbePoint::Kind says.
  std::uint64_t slide = 0;  // From the point's address to where it ran.
};

}  // namespace why
