#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "probe/value/output.h"
#include "trace/format/event_format.h"
#include "why/functions.h"

namespace why {

/// Where a probe sits in a function whose code is known.
struct ProbePoint {
  FollowedFunction* function = nullptr;
  /// The node, of which it reads the flags or a register. Without one, the probe is at the entry
  /// and reads the return address.
  std::optional<Place> place;
  std::uint64_t address = 0;
  /// The variables of the node's condition. The title of each is how the source spells it.
  std::vector<probe::Output> variables;
  bool is_breakpoint = false;
};

/// The variables of a point, as one hit has read them.
struct Reading {
  const trace::format::EventFormat* format = nullptr;  // Lives as long as the stream.
  std::string payload;
};

/// One firing of a probe: at a point, or at the return of any function.
struct Hit {
  const ProbePoint* point = nullptr;  // Null for a return.
  std::uint64_t time = 0;
  std::uint64_t stack = 0;
  std::uint64_t value = 0;    // What the point says, or the result.
  std::uint64_t address = 0;  // Of the point or the function, where it runs.
  std::uint64_t caller = 0;   // Where a return leads.
  std::shared_ptr<const Reading> reading;

  /// From the addresses of the point's file to those at which its code runs.
  [[nodiscard]] std::uint64_t slide() const { return address - point->address; }
};

/// Leaves one of each run of hits that a breakpoint may have made for one execution. If they were
/// turns of a loop instead, a way with one turn less has the same verdict.
void drop_repeats(std::vector<Hit>& hits);

/// All that was seen of one failing call.
struct Trail {
  std::vector<Hit> hits;
  std::string doubt;  // Why some may be missing.
};

}  // namespace why
