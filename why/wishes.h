#pragma once
#include <cstdint>
#include <map>
#include <set>

#include "why/leads.h"
#include "why/probes.h"
#include "why/returned_calls.h"

namespace why {

/// Works out what the next run is to probe, from what the last one has left open.
class Wishes {
 public:
  /// Both must outlive this.
  Wishes(KernelCode& kernel, Functions& functions, std::size_t max_probes)
      : kernel_(kernel), functions_(functions), max_probes_(max_probes) {}

  /// Forgets the wishes, but not that they have been tried.
  void clear();
  /// A run has had these, wished or not.
  void note_watched(const Watched& watched) {
    ever_watched_.insert(watched.begin(), watched.end());
  }
  /// How many things are wished that no run has had.
  [[nodiscard]] std::size_t news() const { return news_; }

  void watch(const KernelCode::Symbol& function);
  void watch_module(std::string_view name);
  /// The function, and those that may hand it `value` by direct calls, nearest first.
  void watch_sources(const KernelCode::Symbol& function, std::int64_t value);
  /// Only a probe on an indirect call tells where it goes.
  void find_target(const Call& caller, Step call) { probe(*caller.function, call.place); }
  /// What would tell the leads apart, or take one further, and the variables of their conditions.
  void pursue(ReturnedCalls& calls, const std::vector<Lead>& leads);

  [[nodiscard]] const Watched& watched() const { return watched_; }
  void add_points_to(Probes& probes) const;

 private:
  using Key = std::pair<FollowedFunction*, Place>;

  bool keep_watching(const KernelCode::Symbol& function);
  [[nodiscard]] bool needs_breakpoints(const FollowedFunction& function);
  void probe(FollowedFunction& function, Place place, std::string_view word = {});
  void probe_some(FollowedFunction& function,
                  std::vector<std::pair<Place, std::string_view>> places);
  void watch_around(ReturnedCalls& calls, const Call& reader);
  void watch_callees(const ReturnedCalls& calls, const Call& call);
  void keep_watching_callees(const std::vector<Lead>& leads);
  void take_further(ReturnedCalls& calls, const Lead::Link& link);

  KernelCode& kernel_;
  Functions& functions_;
  std::size_t max_probes_;
  Watched watched_;
  std::map<Key, ProbePoint> points_;
  std::size_t added_ = 0;  // Functions that have not been watched before.
  std::size_t breakpoints_ = 0;
  std::size_t news_ = 0;
  Watched ever_watched_;
  std::set<Key> ever_probed_;
  std::set<Key> ever_read_;  // With their variables.
};

}  // namespace why
