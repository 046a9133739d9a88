#pragma once
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/instructions.h"
#include "arch/x86_64/registers.h"
#include "elf/symbols.h"

// What x86-64 instructions do to registers, memory and flags: enough to follow a value through a
// function. Registers have their numbers in DWARF.
namespace arch::x86_64 {

struct Operand {
  enum class Kind : std::uint8_t { none, in_register, immediate, memory };

  Kind kind = Kind::none;
  unsigned size = 0;
  /// The register, or the base of an address that is just it and `value`. Nothing for all else,
  /// such as "ah", a vector register or an address with an index.
  std::optional<unsigned> base;
  std::int64_t value = 0;
};

struct Operation : Instruction {
  enum class Kind : std::uint8_t {
    other,
    move,  // With zero extension.
    sign_extend,
    address,  // lea
    add,
    subtract,
    bit_and,
    bit_or,
    bit_xor,
    negate,
    compare,
    test,
    conditional_move,
    from_flags,  // setcc, sbb, adc
    push,
    pop,
    leave,
  };

  Kind kind = Kind::other;
  Operand destination;
  Operand source;
  std::optional<unsigned> condition;  // Of a branch or a move, for condition_holds.
  std::vector<unsigned> read;         // General registers.
  std::vector<unsigned> written;
  bool is_nop = false;
  bool is_wide_exchange = false;  // cmpxchg8b or cmpxchg16b
  bool is_indexed = false;        // Its first operand is memory with an index register.
  bool writes_flags = false;
  bool writes_memory = false;
  bool reads_canary = false;  // The stack protector's.
  std::string_view callee;    // The symbol that a module's call or jump is relocated to.
};

/// Throws unless the file is of x86-64.
[[nodiscard]] std::vector<Operation> decode_operations(const elf::File& file,
                                                       const FlowGraph& graph);

/// Whether a condition code is met by this value of the flags register.
[[nodiscard]] bool condition_holds(unsigned condition, std::uint64_t flags);
/// Some value of the flags register for which a condition code is met, or is not.
[[nodiscard]] std::uint64_t flags_where(unsigned condition, bool holds);
/// The flags after "cmp" or "test" of two values of `size` bytes.
[[nodiscard]] std::uint64_t flags_after(Operation::Kind kind, std::uint64_t left,
                                        std::uint64_t right, unsigned size);

/// A way that the kernel's code can take though no instruction says so.
struct HiddenEdge {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  bool is_fault = false;  // Otherwise it is a static key, whose code the kernel rewrites.
};

/// Those of a vmlinux or a module, ascending by `from`.
[[nodiscard]] std::vector<HiddenEdge> hidden_edges(const elf::File& file,
                                                   const elf::SymbolTable& symbols);

}  // namespace arch::x86_64
