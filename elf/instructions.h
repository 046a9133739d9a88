#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "elf/file.h"

// The machine code of x86-64 and arm64 files.
namespace elf {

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

struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool contains(std::uint64_t address) const {
    return begin <= address && address < end;
  }
};

/// The instructions that start within `range`, up to the first that cannot be decoded.
[[nodiscard]] std::vector<Instruction> decode(const File& file, Range range);

/// The size of the landing pad for indirect calls (endbr64) at `address`, or 0.
[[nodiscard]] unsigned landing_pad_size(const File& file, std::uint64_t address);

/// The size of the landing pad and the tracing hook (a call or no-ops) with which a kernel function
/// starts. They leave every register and the stack as they were.
[[nodiscard]] unsigned tracing_hook_size(const File& file, std::uint64_t function);

/// Whether it returns to the caller.
[[nodiscard]] bool is_return(const File& file, const Instruction& instruction);

/// Whether it is a no-op, with which compilers align the targets of jumps.
[[nodiscard]] bool is_padding(const File& file, const Instruction& instruction);

/// The first address from `address` on that is not that of an AVX instruction which only writes a
/// vector register. No general register and no memory has changed there.
[[nodiscard]] std::uint64_t past_vector_instructions(const File& file, std::uint64_t address);

/// The instructions of one function, which may lie in several ranges, and the ways between them.
class FlowGraph {
 public:
  FlowGraph(const File& file, std::vector<Range> ranges);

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

}  // namespace elf
