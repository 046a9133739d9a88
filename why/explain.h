#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "why/lines.h"
#include "why/probe_point.h"

namespace why {

/// A branch or a call on the way to a failure.
struct Waypoint {
  Line line;
  std::string callee;
  unsigned depth = 0;

  bool operator==(const Waypoint&) const = default;
};

struct Explanation {
  /// Nothing if there is doubt.
  std::optional<Line> decided_at;
  Verdict::Reason reason = Verdict::Reason::condition;
  std::optional<Line> doomed_at;  // See Verdict::doomed.
  std::string callee;             // That returned or stored the error, if its name is known.
  bool is_indirect = false;
  /// There were more ways between the probes than were tried, and another may name another line.
  bool is_search_cut = false;
  std::string doubt;
  std::vector<Line> candidates;
  std::vector<Waypoint> path;
};

/// Names the function at an address of the running code; "" if it cannot.
using Namer = std::function<std::string(std::uint64_t)>;

/// `hits` are all that fired during a failing call, from its entry on. With a `doubt`, some may be
/// missing, and no line is named.
[[nodiscard]] Explanation explain(const std::vector<Hit>& hits, Failure failure, std::string doubt,
                                  Lines& lines, const Namer& name_of);

}  // namespace why
