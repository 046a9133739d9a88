#include "why/route.h"

#include <algorithm>
#include <map>

namespace why {
namespace {

/// The nodes between one hit and the next, none of which has a probe.
using Stretch = std::vector<Place>;

/// The ways to get through one.
struct Ways {
  std::vector<Stretch> all;
  bool is_cut = false;
};

constexpr std::size_t kMaxWays = 32;              // Through one stretch.
constexpr std::size_t kMaxRouteVisits = 200'000;  // In looking for them.
constexpr std::size_t kMaxVaried = 16;            // The last stretches with several ways are tried.

/// Finds the ways to the next hit, or to an exit, that pass no probe.
class Search {
 public:
  Search(const Code& code, std::optional<Place> goal)
      : code_(code), goal_(goal), is_on_way_(code.nodes.size()) {}

  Ways from(const std::vector<Place>& starts) {
    for (const Place start : starts) walk(start);
    return std::move(found_);
  }

 private:
  void add_way() {
    if (found_.all.size() == kMaxWays) {
      found_.is_cut = true;
    } else {
      found_.all.push_back(way_);
    }
  }

  /// Depth first. It loops along straight code, and recurses only where there is a choice.
  void walk(Place place) {
    const std::size_t length = way_.size();
    while (!is_on_way_[place] && !found_.is_cut) {
      if (++visits_ == kMaxRouteVisits) found_.is_cut = true;
      const Node& node = code_.nodes[place];
      if (node.is_probed) {
        if (place == goal_) add_way();
        break;
      }
      is_on_way_[place] = true;
      way_.push_back(place);
      if (node.can_leave && !goal_) add_way();
      if (node.next.size() == 1 && !node.after_fault) {
        place = node.next[0];
        continue;
      }
      for (const Place next : node.next) walk(next);
      if (node.after_fault) walk(*node.after_fault);
      break;
    }
    for (; way_.size() > length; way_.pop_back()) is_on_way_[way_.back()] = false;
  }

  const Code& code_;
  std::optional<Place> goal_;
  std::vector<bool> is_on_way_;
  Stretch way_;
  Ways found_;
  std::size_t visits_ = 0;
};

/// Where control went from a hit. Empty if it left the function.
std::vector<Place> after(const Code& code, const NodeHit& node_hit) {
  const Node& node = code.nodes[node_hit.place];
  if (node.flow == arch::Flow::branch && node.condition) {
    const std::size_t side = x86::condition_holds(*node.condition, node_hit.value) ? 1 : 0;
    if (side >= node.next.size()) return {};
    return {node.next[side]};
  }
  if (node.flow != arch::Flow::jump) return node.next;
  const auto target = std::ranges::lower_bound(code.nodes, node_hit.value, {}, &Node::address);
  if (target == code.nodes.end() || target->address != node_hit.value) return {};
  return {static_cast<Place>(target - code.nodes.begin())};
}

/// The route that takes the first way through each stretch, but `way` through the one at `varied`.
Route assemble(const std::vector<const Ways*>& stretches, const std::vector<NodeHit>& node_hits,
               std::size_t varied, std::size_t way) {
  Route route;
  for (std::uint32_t index = 0; index < stretches.size(); ++index) {
    for (const Place place : stretches[index]->all[index == varied ? way : 0])
      route.push_back({place, index});
    if (index < node_hits.size()) route.push_back({node_hits[index].place, index + 1});
  }
  return route;
}

}  // namespace

Routes routes_through(const Code& code, const std::vector<NodeHit>& node_hits) {
  Routes routes;
  // A loop passes the same stretch again and again. They are known by their starts and their goal.
  std::map<std::pair<std::vector<Place>, std::optional<Place>>, Ways> known;
  std::vector<const Ways*> stretches;
  for (std::size_t index = 0; index <= node_hits.size(); ++index) {
    const std::vector<Place> starts =
        index == 0 ? std::vector{code.entry} : after(code, node_hits[index - 1]);
    std::optional<Place> goal;
    if (index < node_hits.size()) goal = node_hits[index].place;
    const auto [entry, is_new] = known.try_emplace({starts, goal});
    Ways& ways = entry->second;
    const bool has_left = starts.empty() && !goal;  // By the last hit's own jump.
    if (is_new) ways = has_left ? Ways{.all = {Stretch()}} : Search(code, goal).from(starts);
    if (ways.is_cut) routes.is_cut = true;
    if (ways.all.empty()) return routes;
    stretches.push_back(&ways);
  }
  routes.all = {assemble(stretches, node_hits, 0, 0)};
  std::size_t varied = 0;
  for (std::size_t index = stretches.size(); index-- > 0;) {
    const std::size_t count = stretches[index]->all.size();
    if (count > 1 && ++varied > kMaxVaried) {
      routes.is_cut = true;
      break;
    }
    for (std::size_t way = 1; way < count; ++way)
      routes.all.push_back(assemble(stretches, node_hits, index, way));
  }
  return routes;
}

}  // namespace why
