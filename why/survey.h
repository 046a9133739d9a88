#pragma once
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "why/state.h"

// From what the probes saw of one call to all the ways that it can have taken.
namespace why {

/// One thing that was seen of a call: the hit of a node's probe, or the return of a callee.
struct Clue {
  Place place = 0;
  /// What the probe read, but for a jump its target as the file counts; or the callee's result.
  std::uint64_t value = 0;
  bool is_return = false;
};

struct Evidence {
  std::vector<Clue> clues;                  // In the order of time.
  std::optional<std::vector<Place>> exits;  // Those by which it can have left, if not all.
  bool is_blind = false;                    // Probes are to be taken as absent.
};

/// A graph whose paths from the first vertex to an end are the ways that agree with the evidence.
///
/// A vertex is a fork of the code, with a count of the clues that have been used and with what is
/// known of the registers there. Ways that meet with the same of all three go on as one, which
/// keeps the graph small where the number of ways is vast.
struct Survey {
  struct Vertex {
    Step step;
    State state;                        // Before its node runs. At an end, after.
    std::vector<std::size_t> arrivals;  // Edges. The first ones lead back to the entry.
  };

  /// One side of a fork, and the straight code that follows.
  struct Edge {
    std::size_t from = 0;
    std::optional<Place> side;  // Nothing if it leaves the function.
    bool holds = false;         // The fork's condition.
    bool is_fault = false;
    std::vector<Step> calls;
  };

  std::deque<Vertex> vertices;
  std::vector<Edge> edges;
  std::vector<std::size_t> ends;  // Vertices.
  bool is_cut = false;            // It grew too large, and some ways are missing.
};

/// `goal` must outlive the result.
[[nodiscard]] Survey survey(const Code& code, const Evidence& evidence, const Goal& goal);

}  // namespace why
