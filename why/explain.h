#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "why/functions.h"
#include "why/lines.h"

namespace why {

/// Where a probe sits: at a node, or else at the function's entry.
struct Site {
  const Function* function = nullptr;
  std::optional<Place> place;
  std::uint64_t address = 0;
};

/// One firing of a site.
struct Hit {
  const Site* site = nullptr;
  std::uint64_t stack = 0;
  std::uint64_t value = 0;  // As in Sighting, but at run time. At an entry, the return address.
  std::uint64_t slide = 0;  // From the site's address to where it ran.
};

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
