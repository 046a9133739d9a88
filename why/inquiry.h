#pragma once
#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "probe/pairs.h"
#include "why/lines.h"
#include "why/probe_point.h"

namespace why {

/// What the user asked, as typed.
struct Question {
  std::string function;
  std::vector<std::string> into;  // More callees to follow.
  unsigned depth = 0;
  std::size_t max_probes = 1000;
};

/// The functions that a question is about, and the places in them that need a probe. It knows no
/// engine, and changes nothing in the kernel.
class Inquiry {
 public:
  /// Sets up one probe, or returns why it cannot.
  using Placer = std::function<std::optional<base::Error>(const ProbePoint&)>;

  /// Throws if the function cannot be followed, or only with too many probes. `targets` must
  /// outlive this.
  Inquiry(const Question& question, probe::Targets& targets);

  /// Offers each point to `place`, and notes in the functions' code which of them have a probe.
  /// Call it once. Throws if the entry or a return of the function in question gets none.
  void place_probes(const Placer& place);

  [[nodiscard]] const std::string& name() const { return spec_.point.name.text; }
  [[nodiscard]] probe::Target& target() const { return target_; }
  [[nodiscard]] Lines& lines() { return lines_; }
  /// Those that have a probe, in the order in which they were offered.
  [[nodiscard]] const std::deque<ProbePoint>& points() const { return points_; }
  /// "12 probes in 2 functions; the kernel refused 1"
  [[nodiscard]] std::string describe_probes() const;
  /// The callees that the kernel lets nobody probe.
  [[nodiscard]] const std::vector<std::string>& closed() const { return closed_; }
  /// What the user should know, each given once. Looking up lines can add to them.
  [[nodiscard]] probe::Warnings take_warnings() { return std::exchange(warnings_, {}); }

 private:
  void add_roots(probe::Targets& targets);
  void add_named_callee(const std::string& name, probe::Targets& targets);
  void check_budget(const Question& question) const;
  [[nodiscard]] std::optional<base::Error> offer(const ProbePoint& point, const Placer& place);
  void place_returns(const ProbePoint& entry, const Placer& place);
  void close(const FollowedFunction& function);

  probe::Spec spec_;
  probe::Target& target_;
  probe::Warnings warnings_;
  Functions functions_;
  Lines lines_;
  std::vector<probe::Tap> taps_;
  std::deque<ProbePoint> points_;
  std::size_t refused_ = 0;
  std::vector<std::string> closed_;
};

}  // namespace why
