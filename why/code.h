#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arch/architecture.h"
#include "arch/operations.h"
#include "why/frame_structs.h"

namespace why {

/// The index of a node in its Code.
using Place = std::uint32_t;

/// An instruction, and where control can go from it.
struct Node : arch::Operation {
  std::vector<Place> next;  // For a branch that stays inside: the following one, then its target.
  std::vector<Place> previous;
  std::optional<Place> after_fault;
  bool can_leave = false;     // By a return or a tail call.
  bool keeps_result = false;  // It calls something that leaves the result register alone.
  std::optional<unsigned> returned_register;  // It calls something that hands this argument back.
  std::optional<std::int64_t> returned_constant;  // It calls something that returns nothing else.
  std::optional<unsigned> second_result;    // It calls something that writes this register too.
  std::optional<unsigned> stored_register;  // It calls something that stores this argument.
  std::string callee_name;  // Empty if the call is indirect or its target has no name.
  std::optional<unsigned> callee_register;  // Of an indirect call.
  // A bit for each register whose value, as it is before this node, may be used; may be returned.
  std::uint64_t live = 0;
  std::uint64_t returnable = 0;

  bool is_cleanup = false;  // The source shows that its condition decides nothing.

  bool shuns_probe = false;
  bool is_probed = false;
  bool is_watched = false;  // It calls a function whose returns are probed.

  [[nodiscard]] bool is_return() const;
  [[nodiscard]] bool is_computed_jump() const {
    using enum arch::Operand::Kind;
    return flow == arch::Flow::jump && (destination.kind == in_register ||
                                        (destination.kind == memory && destination.is_indexed));
  }
  /// Whether it calls a function, or may jump to one.
  [[nodiscard]] bool calls() const {
    return flow == arch::Flow::call || (can_leave && !is_return());
  }
  [[nodiscard]] bool calls_through_pointer() const {
    return callee_register || (!target && callee.empty());
  }
  /// Whether a probe here tells which way things went.
  [[nodiscard]] bool wants_probe() const;
  /// The register that such a probe reads. Nothing if it reads the flags.
  [[nodiscard]] std::optional<unsigned> probed_register() const;
};

/// What is known of the function at an address.
struct Callee {
  std::string name;
  bool returns = true;
  bool has_result = true;
};

/// Whether a function of this name that has no debuginfo is one of the kernel's helpers that touch
/// a program's memory. They are in assembly, and have only one way to fail.
[[nodiscard]] bool touches_user_memory(std::string_view name);

/// One out-of-line function as a graph.
struct Code {
  /// `ranges` are all of its code, and `edges` those of its file.
  Code(const elf::File& file, std::uint64_t entry_address, const std::vector<elf::Range>& ranges,
       std::span<const arch::HiddenEdge> edges,
       const std::function<Callee(std::uint64_t)>& callee_at);

  /// The node whose instruction includes `address`.
  [[nodiscard]] std::optional<Place> place_of(std::uint64_t address) const;
  /// Whether the node's condition held, by what its probe has read.
  [[nodiscard]] bool held(const Node& node, std::uint64_t value) const;

  const arch::Architecture* machine;
  std::vector<Node> nodes;
  Place entry = 0;
  FrameStructs structs;
};

}  // namespace why
