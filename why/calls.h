#pragma once
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "why/probe_point.h"
#include "why/survey.h"

namespace why {

/// One call of a function, within the one that failed.
struct Call {
  /// A hit of a node in its own code, or one of its callees.
  struct Event {
    std::size_t order = 0;  // The index of a hit in the trail.
    Call* callee = nullptr;
  };

  std::string name;
  Call* caller = nullptr;
  /// Otherwise its entry and its return had no probes, and it may not even have been made.
  bool is_seen = false;
  std::optional<std::uint64_t> result;
  std::vector<Event> events;
  Call* tail = nullptr;   // The function to which it has left by a jump.
  std::size_t begin = 0;  // It lies within these hits of the trail.
  std::size_t end = 0;
  std::uint64_t frame = 0;    // Its caller's stack pointer.
  std::uint64_t address = 0;  // Where its function runs.

  // Calls::open() fills in these.
  FollowedFunction* function = nullptr;  // Null if its code is not known.
  Evidence evidence;
  std::vector<Event> sources;  // Of each clue.
};

/// When a step of a call ran, as far as the hits of a trail show it.
struct Moment {
  std::size_t order = 0;  // Of the first hit after it.
  unsigned depth = 0;     // Before the same hit, a caller runs first and then its callee.

  auto operator<=>(const Moment&) const = default;
};

/// How many callers it has.
[[nodiscard]] unsigned depth_of(const Call& call);

/// The callee that was the next to run after a step of an open call. Null if the next hit is the
/// call's own, or if the step is itself that call.
[[nodiscard]] const Call* callee_after(const Call& call, Step step);

/// The first hit after a step that the open call has as a clue, or else its last.
[[nodiscard]] std::size_t order_after(const Call& call, Step step);

[[nodiscard]] Moment moment_of(const Call& call, Step step);

/// The hits of a trail, sorted into the calls that made them.
class Calls {
 public:
  /// `trail` must outlive this.
  explicit Calls(const Trail& trail) : trail_(trail) {}
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;
  virtual ~Calls() = default;

  [[nodiscard]] const Trail& trail() const { return trail_; }
  [[nodiscard]] virtual Call& root() = 0;
  /// Reads the call's function, if that is still to be done, and makes clues of its events.
  virtual void open(Call& call) = 0;
  /// The call that an open one makes at this step. Null if there is no looking into it.
  [[nodiscard]] virtual Call* callee_at(Call& call, Step step) = 0;
  /// The name of that function. Empty if it is not known.
  [[nodiscard]] virtual std::string callee_name(const Call& call, Step step) = 0;

  /// The calls that had begun before the hit `order`, with those that ended last first.
  [[nodiscard]] virtual std::vector<Call*> calls_before(std::size_t /*order*/) { return {}; }
  /// Whether nearly all functions have had probes, so that no call is likely to be unknown.
  [[nodiscard]] virtual bool are_all_known() const { return false; }
  /// The last of its callees that was seen to return `failure` too, by values and types alone.
  [[nodiscard]] virtual Call* likely_source(const Call& /*call*/, const Failure& /*failure*/) {
    return nullptr;
  }

  /// The hit of the probe on the node that an open call runs at this step, or null.
  [[nodiscard]] const Hit* hit_at(const Call& call, Step step) const;

 protected:
  /// Adds the clue that a hit of one of the call's nodes gives.
  void add_node_clue(Call& call, std::size_t order) const;

 private:
  const Trail& trail_;
};

}  // namespace why
