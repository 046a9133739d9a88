#include "why/shared_exit.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "why/state.h"

namespace why {
namespace {

using x86::Operand;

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

bool writes(const Node& node, const Operand& holder) {
  if (holder.kind == Operand::Kind::memory) {
    const bool only_reads = node.kind == Node::Kind::compare || node.kind == Node::Kind::test;
    return node.writes_memory && !only_reads && node.destination.base == holder.base &&
           node.destination.value == holder.value;
  }
  if (node.flow == arch::Flow::call) return !node.keeps_result && holder.base == State::kResult;
  return std::ranges::count(node.written, holder.base) > 0;
}

/// Whether some way into `goal` leaves `holder` with what a call returned, or with a constant that
/// is no errno.
bool may_hold_success(const Code& code, Place goal, const Operand& holder) {
  std::set<std::tuple<Place, Operand::Kind, std::optional<unsigned>, std::int64_t>> seen;
  for (std::vector<std::pair<Place, Operand>> pending = {{goal, holder}}; !pending.empty();) {
    auto [place, wanted] = pending.back();
    pending.pop_back();
    if (!seen.emplace(place, wanted.kind, wanted.base, wanted.value).second) continue;
    const Node& node = code.nodes[place];
    if (writes(node, wanted)) {
      if (node.kind != Node::Kind::move && node.kind != Node::Kind::sign_extend) {
        const bool zeroes = node.kind == Node::Kind::bit_xor && node.source.base == wanted.base;
        if (node.flow == arch::Flow::call || zeroes) return true;
        continue;
      }
      wanted = node.source;
      const Word literal{.kind = Word::Kind::constant,
                         .bits = static_cast<std::uint64_t>(wanted.value)};
      if (wanted.kind == Operand::Kind::immediate && !literal.is_error()) return true;
      if (!wanted.base) continue;
    }
    for (const Place previous : node.previous) pending.emplace_back(previous, wanted);
  }
  return false;
}

}  // namespace

bool is_in_shared_exit(const Code& code, Place branch, Place literal,
                       const std::vector<Operand>& holders) {
  return is_reached_without(code, branch, literal) &&
         std::ranges::all_of(holders, [&](const Operand& holder) {
           return may_hold_success(code, branch, holder);
         });
}

}  // namespace why
