#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "elf/file.h"

// Machine code, in terms that hold for every architecture.
namespace arch {

/// Where an instruction passes control.
enum class Flow : std::uint8_t {
  next,
  call,
  jump,
  branch,  // To its target or to the next instruction.
  trap,    // The kernel goes on after the trap of a WARN().
  leave,
};

struct Instruction {
  std::uint64_t address = 0;
  unsigned size = 0;
  Flow flow = Flow::next;
  /// Nothing if it is computed, or lies outside a module.
  std::optional<std::uint64_t> target;

  [[nodiscard]] std::uint64_t end() const { return address + size; }
  [[nodiscard]] bool falls_through() const { return flow != Flow::jump && flow != Flow::leave; }
};

/// The instructions that start within `range`, up to the first that cannot be decoded.
[[nodiscard]] std::vector<Instruction> decode(const elf::File& file, elf::Range range);

/// How far the kernel moves a probe at `address`, to get past the landing pad for indirect calls.
[[nodiscard]] unsigned landing_pad_size(const elf::File& file, std::uint64_t address);

/// The size of the landing pad and the tracing hook (a call or no-ops) with which a kernel function
/// starts. They leave every register and the stack as they were.
[[nodiscard]] unsigned tracing_hook_size(const elf::File& file, std::uint64_t function);

/// Whether it returns to the caller.
[[nodiscard]] bool is_return(const elf::File& file, const Instruction& instruction);

/// Whether it is a no-op, with which compilers align the targets of jumps.
[[nodiscard]] bool is_padding(const elf::File& file, const Instruction& instruction);

/// The first address of a function that takes a uprobe, if no general register and no memory has
/// changed by then. Otherwise some earlier one.
[[nodiscard]] std::uint64_t first_uprobe_site(const elf::File& file, std::uint64_t function);

/// Why the instruction at `address` cannot have a probe of that kind. Null if it can.
[[nodiscard]] const char* uprobe_barrier(const elf::File& file, std::uint64_t address);
[[nodiscard]] const char* kprobe_barrier(const elf::File& file, std::uint64_t address);

/// The instructions of one function, which may lie in several ranges, and the ways between them.
class FlowGraph {
 public:
  FlowGraph(const elf::File& file, std::vector<elf::Range> ranges);

  /// In address order.
  [[nodiscard]] const std::vector<Instruction>& instructions() const { return instructions_; }
  /// Whether all of the code could be decoded.
  [[nodiscard]] bool is_complete() const { return is_complete_; }
  /// The index of the instruction that starts at `address`.
  [[nodiscard]] std::optional<std::size_t> find(std::uint64_t address) const;
  /// The instructions that pass control to this one. Computed jumps are not among them.
  [[nodiscard]] const std::vector<std::size_t>& predecessors(std::size_t index) const {
    return predecessors_[index];
  }

 private:
  std::vector<Instruction> instructions_;
  std::vector<std::vector<std::size_t>> predecessors_;
  bool is_complete_ = true;
};

}  // namespace arch
