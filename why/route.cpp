#include "why/route.h"

#include <algorithm>
#include <map>

namespace why {
namespace {

using Stretch = std::vector<Place>;

constexpr std::size_t kMaxWays = 32;              // Through one stretch.
constexpr std::size_t kMaxRouteVisits = 200'000;  // In looking for them.
constexpr std::size_t kMaxVaried = 16;            // The last stretches with several ways are tried.

/// Finds the ways to the next sighting, or to an exit, that pass no probe.
class Search {
 public:
  Search(const Code& code, std::optional<Place> goal)
      : code_(code), goal_(goal), is_on_way_(code.nodes.size()) {}

  std::vector<Stretch> from(const std::vector<Place>& starts) {
    for (const Place start : starts) walk(start);
    return std::move(found_);
  }

 private:
  void walk(Place place) {
    const std::size_t length = way_.size();
    while (!is_on_way_[place] && found_.size() < kMaxWays && ++visits_ < kMaxRouteVisits) {
      const Node& node = code_.nodes[place];
      if (node.is_probed) {
        if (place == goal_) found_.push_back(way_);
        break;
      }
      is_on_way_[place] = true;
      way_.push_back(place);
      if (node.can_leave && !goal_) found_.push_back(way_);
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
  std::vector<Stretch> found_;
  std::size_t visits_ = 0;
};

/// Where control went from a sighting. Empty if it left the function.
std::vector<Place> after(const Code& code, const Sighting& sighting) {
  const Node& node = code.nodes[sighting.place];
  if (node.flow == arch::Flow::branch && node.condition) {
    if (!x86::condition_holds(*node.condition, sighting.value))
      return {node.next.begin(), node.next.begin() + (node.next.empty() ? 0 : 1)};
    return node.next.size() == 2 ? std::vector{node.next[1]} : std::vector<Place>();
  }
  if (node.flow != arch::Flow::jump) return node.next;
  const auto target = std::ranges::lower_bound(code.nodes, sighting.value, {}, &Node::address);
  if (target == code.nodes.end() || target->address != sighting.value) return {};
  return {static_cast<Place>(target - code.nodes.begin())};
}

}  // namespace

std::vector<Route> routes_through(const Code& code, const std::vector<Sighting>& sightings) {
  std::map<std::pair<std::vector<Place>, std::optional<Place>>, std::vector<Stretch>> known;
  std::vector<const std::vector<Stretch>*> stretches;
  for (std::size_t index = 0; index <= sightings.size(); ++index) {
    const std::vector<Place> starts =
        index == 0 ? std::vector{code.entry} : after(code, sightings[index - 1]);
    const auto goal =
        index < sightings.size() ? std::optional(sightings[index].place) : std::nullopt;
    const auto [ways, is_new] = known.try_emplace({starts, goal});
    if (is_new)
      ways->second =
          starts.empty() && !goal ? std::vector<Stretch>(1) : Search(code, goal).from(starts);
    if (ways->second.empty()) return {};
    stretches.push_back(&ways->second);
  }
  const auto assemble = [&](std::size_t varied, std::size_t way) {
    Route route;
    for (std::uint32_t index = 0; index < stretches.size(); ++index) {
      for (const Place place : (*stretches[index])[index == varied ? way : 0])
        route.push_back({place, index});
      if (index < sightings.size()) route.push_back({sightings[index].place, index + 1});
    }
    return route;
  };
  std::vector<Route> routes = {assemble(0, 0)};
  for (std::size_t index = stretches.size(), varied = 0; index-- > 0 && varied < kMaxVaried;) {
    varied += stretches[index]->size() > 1 ? 1 : 0;
    for (std::size_t way = 1; way < stretches[index]->size(); ++way)
      routes.push_back(assemble(index, way));
  }
  return routes;
}

}  // namespace why
