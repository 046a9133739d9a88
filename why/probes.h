#pragma once
#include <deque>
#include <set>
#include <unordered_map>
#include <vector>

#include "why/probe_point.h"
#include "why/root.h"
#include "why/taps.h"

namespace why {

/// The probes of one run: as subjects for a stream, and from that stream's samples back to hits.
class Probes {
 public:
  enum class Role : std::uint8_t { point, callee_return, root_return, system_call_exit };

  /// With `kernel` they are for the BPF engine, whose probes share programs and are told apart by
  /// their addresses. Without it they are for the perf engine, and each records its own number.
  explicit Probes(KernelCode* kernel) : kernel_(kernel) {}
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  /// Their nodes are without probes again.
  ~Probes();

  /// Makes the point's node a probed one.
  void add(ProbePoint point);
  void add(Role role, live::Subject subject);
  void add_root(const Root& root);
  void name(live::Subjects& subjects);

  /// Call it once the stream exists. Returns the points that the kernel has refused.
  std::vector<const ProbePoint*> learn(live::Stream& stream);
  [[nodiscard]] const std::deque<ProbePoint>& points() const { return points_; }
  [[nodiscard]] Role role_of(const trace::model::Event& event) const {
    return types_[event.type->index].role;
  }
  /// For a point's role and for returns.
  [[nodiscard]] Hit hit_of(const trace::model::Event& event) const;

 private:
  struct Type {
    Role role = Role::point;
    WordReader words;
    const trace::format::Field* number = nullptr;
  };

  [[nodiscard]] probe::PlanSite site_of(std::size_t number);

  KernelCode* kernel_;
  std::deque<ProbePoint> points_;
  std::vector<std::pair<Role, live::Subject>> others_;
  std::vector<Role> roles_;  // Of each subject.
  std::vector<Type> types_;
  std::unordered_map<std::uint64_t, const ProbePoint*> by_address_;
};

}  // namespace why
