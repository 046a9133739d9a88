#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "why/leads.h"
#include "why/lines.h"
#include "why/variables.h"

namespace why {

/// A branch or a call on the way to a failure.
struct Waypoint {
  Line line;
  std::string callee;
  unsigned depth = 0;
  bool is_call = false;

  bool operator==(const Waypoint&) const = default;
};

struct Explanation {
  /// Nothing if there is doubt.
  std::optional<Line> decided_at;
  Verdict::Reason reason = Verdict::Reason::condition;
  std::optional<Line> doomed_at;  // See Verdict::doomed.
  std::optional<Line> because;    // Where a callee decided the result that the condition tests.
  /// Where the errno that was made, if it is another than the caller got, was first converted.
  std::optional<Line> converted_at;
  Failure made_as;
  std::optional<Clause> clause;
  std::optional<std::size_t> deciding_hit;  // In the trail.
  std::vector<Variable> variables;          // As that hit has read them.
  std::string callee;  // That returned or stored the error, if its name is known.
  bool is_indirect = false;
  bool is_default = false;     // See Lead::Link::is_default().
  bool is_search_cut = false;  // There were more ways than were tried.
  std::string doubt;
  std::vector<Line> candidates;  // Sorted.
  std::vector<std::string> chain;
  std::vector<Waypoint> path;
};

/// The lines that a lead ends at. There are several if the compiler has merged them.
[[nodiscard]] std::vector<Line> lines_of(const Lead& lead);

[[nodiscard]] Explanation explain(Calls& calls, const Leads& leads, Reach reach);

}  // namespace why
