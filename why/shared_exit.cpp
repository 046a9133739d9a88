#include "why/shared_exit.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace why {
namespace {

using arch::Effect;
using arch::Operand;

bool is_reached_without(const Code& code, Place goal, Place avoided) {
  std::set<Place> seen = {avoided};
  for (std::vector<Place> pending = {goal}; !pending.empty();) {
    const Place place = pending.back();
    pending.pop_back();
    if (!seen.insert(place).second) continue;
    if (place == code.entry) return true;
    std::ranges::copy(code.nodes[place].previous, std::back_inserter(pending));
  }
  return false;
}

bool is_same_holder(const Operand& one, const Operand& other) {
  return one.kind == other.kind && one.base == other.base && one.value == other.value;
}

/// Where the value that `holder` has after the node was before it. Nothing if the node computes it.
std::optional<Operand> holder_before(const Node& node, Operand holder) {
  for (std::size_t index = node.effects.size(); index-- > 0;) {
    const Effect& effect = node.effects[index];
    if (!is_same_holder(effect.to, holder)) continue;
    if (effect.kind != Effect::Kind::move && effect.kind != Effect::Kind::sign_extend) return {};
    holder = effect.left;
  }
  return holder;
}

/// Whether some way into `goal` leaves `holder` with what a call returned, or with a constant that
/// is no errno.
bool may_hold_success(const Code& code, Place goal, const Operand& holder) {
  const Operand result = Operand::of_register(code.machine->result_register);
  std::set<std::tuple<Place, Operand::Kind, std::optional<unsigned>, std::int64_t>> seen;
  std::vector<std::pair<Place, Operand>> pending;
  for (const Place previous : code.nodes[goal].previous) pending.emplace_back(previous, holder);
  while (!pending.empty()) {
    const auto [place, wanted] = pending.back();
    pending.pop_back();
    if (!seen.emplace(place, wanted.kind, wanted.base, wanted.value).second) continue;
    const Node& node = code.nodes[place];
    if (node.flow == arch::Flow::call && !node.keeps_result && is_same_holder(wanted, result))
      return true;
    const std::optional<Operand> earlier = holder_before(node, wanted);
    if (!earlier) continue;
    const Word literal{.kind = Word::Kind::constant,
                       .bits = static_cast<std::uint64_t>(earlier->value)};
    if (earlier->kind == Operand::Kind::immediate && !literal.is_error()) return true;
    if (!earlier->base) continue;
    for (const Place previous : node.previous) pending.emplace_back(previous, *earlier);
  }
  return false;
}

bool compares(const Node& node, const State& state, const Word& word) {
  const auto comparison = state.comparison_for(node);
  return comparison && (comparison->left.is_copy_of(word) || comparison->right.is_copy_of(word));
}

}  // namespace

bool is_in_shared_exit(const Code& code, Place branch, const State& state, const Word& error,
                       const std::vector<Operand>& holders) {
  if (!is_reached_without(code, branch, error.step.place)) return false;
  // In "if (start > end) return end", a `start` that holds the error is a result on other ways.
  if (compares(code.nodes[branch], state, error)) return true;
  return std::ranges::all_of(
      holders, [&](const Operand& holder) { return may_hold_success(code, branch, holder); });
}

}  // namespace why
