#pragma once
#include <string>

#include "probe/pairs.h"

namespace bpf {

/// Values as they were at one moment, laid out as an event's.
struct Snapshot {
  std::string format;
  std::string payload;
};

/// Reads the outputs of a tap from probe::plan_snapshot, with a program that runs once, in this
/// thread, and is attached to nothing. Throws if BPF cannot be had.
[[nodiscard]] Snapshot take_snapshot(const probe::Tap& tap);

}  // namespace bpf
