#include "why/liveness.h"

#include <set>

namespace why {
namespace {

using arch::Effect;
using arch::Operand;

/// The places on the stack from which a returnable register is loaded, by base and offset.
using Spills = std::set<std::pair<unsigned, std::int64_t>>;

std::uint64_t bit_for(std::optional<unsigned> number) {
  return number ? std::uint64_t{1} << *number : 0;
}

std::uint64_t register_bit(const Operand& operand) {
  return operand.kind == Operand::Kind::in_register ? bit_for(operand.base) : 0;
}

/// From what is live and returnable after a node, what is so before it.
class BackwardPass {
 public:
  explicit BackwardPass(const arch::Architecture& machine) : machine_(machine) {}

  /// Returns whether it has learnt something.
  bool update(Node& node, std::uint64_t live, std::uint64_t returnable);

 private:
  [[nodiscard]] bool is_on_stack(const Operand& operand) const {
    return operand.kind == Operand::Kind::memory &&
           (operand.base == machine_.stack_pointer || operand.base == machine_.frame_pointer);
  }
  std::uint64_t returnable_before(const Effect& effect, std::uint64_t after);

  const arch::Architecture& machine_;
  Spills spills_;
};

std::uint64_t BackwardPass::returnable_before(const Effect& effect, std::uint64_t after) {
  const bool is_spill =
      is_on_stack(effect.to) && spills_.contains({*effect.to.base, effect.to.value});
  if (!is_spill && (after & register_bit(effect.to)) == 0) return after;
  if (is_on_stack(effect.left)) spills_.emplace(*effect.left.base, effect.left.value);
  return (after & ~register_bit(effect.to)) | register_bit(effect.left) |
         register_bit(effect.right);
}

bool BackwardPass::update(Node& node, std::uint64_t live, std::uint64_t returnable) {
  const std::size_t spills = spills_.size();
  const std::uint64_t result = bit_for(machine_.result_register);
  if (node.flow == arch::Flow::call && !node.keeps_result) {
    live &= ~(result | bit_for(node.second_result));
    returnable &= ~(result | bit_for(node.second_result));
  }
  const std::uint64_t given = (node.is_return() ? result : 0) | bit_for(node.returned_register);
  live |= given | bit_for(node.stored_register);
  returnable |= given;
  if (node.own_test) live |= bit_for(node.own_test->left.base);
  for (std::size_t index = node.effects.size(); index-- > 0;) {
    const Effect& effect = node.effects[index];
    live &= ~register_bit(effect.to);
    live |= bit_for(effect.left.base) | bit_for(effect.right.base);
    if (effect.to.kind == Operand::Kind::memory) live |= bit_for(effect.to.base);
    returnable = returnable_before(effect, returnable);
  }
  const bool has_grown = (live & ~node.live) != 0 || (returnable & ~node.returnable) != 0;
  node.live |= live;
  node.returnable |= returnable;
  return has_grown || spills_.size() > spills;
}

}  // namespace

void find_live_registers(Code& code) {
  BackwardPass pass(*code.machine);
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (std::size_t place = code.nodes.size(); place-- > 0;) {
      Node& node = code.nodes[place];
      std::uint64_t live = 0;
      std::uint64_t returnable = 0;
      const auto join = [&](Place next) {
        live |= code.nodes[next].live;
        returnable |= code.nodes[next].returnable;
      };
      for (const Place next : node.next) join(next);
      if (node.after_fault) join(*node.after_fault);
      if (pass.update(node, live, returnable)) has_changed = true;
    }
  }
}

}  // namespace why
