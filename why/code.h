#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arch/x86_64/operations.h"

namespace why {

namespace x86 = arch::x86_64;

/// The index of a node in its Code.
using Place = std::uint32_t;

struct FollowedFunction;

/// An instruction, and where control can go from it.
struct Node : x86::Operation {
  std::vector<Place> next;  // For a branch that stays inside: the following one, then its target.
  std::vector<Place> previous;
  std::optional<Place> after_fault;
  bool can_leave = false;     // By a return or a tail call.
  bool keeps_result = false;  // It calls something that leaves the result register alone.
  std::optional<unsigned> returned_register;  // It calls something that hands this argument back.
  bool shuns_probe = false;
  bool is_probed = false;
  const FollowedFunction* closed_callee =
      nullptr;              // It calls this one, which the kernel lets nobody probe.
  std::string callee_name;  // Empty if the call is indirect or its target has no name.
  std::optional<unsigned> callee_register;  // Of an indirect call.

  [[nodiscard]] bool is_return() const;
  [[nodiscard]] bool is_computed_jump() const {
    return flow == arch::Flow::jump && destination.kind != x86::Operand::Kind::immediate &&
           !(destination.kind == x86::Operand::Kind::memory && !is_indexed);
  }
  /// Whether it calls a function, or may jump to one.
  [[nodiscard]] bool calls() const {
    return flow == arch::Flow::call || (can_leave && !is_return());
  }
  /// Whether a probe here tells which way things went.
  [[nodiscard]] bool wants_probe() const;
};

/// What is known of the function at an address.
struct Callee {
  std::string name;
  bool returns = true;
  bool has_result = true;
};

/// One out-of-line function as a graph.
struct Code {
  /// `ranges` are all of its code, and `edges` those of its file.
  Code(const elf::File& file, std::uint64_t entry_address, const std::vector<elf::Range>& ranges,
       std::span<const x86::HiddenEdge> edges,
       const std::function<Callee(std::uint64_t)>& callee_at);

  std::vector<Node> nodes;
  Place entry = 0;
};

}  // namespace why
