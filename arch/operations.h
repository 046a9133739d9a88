#pragma once
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/conditions.h"
#include "arch/instructions.h"
#include "elf/symbols.h"

// What instructions do to registers, memory and flags: enough to follow a value through a function.
// Registers have their numbers in DWARF.
namespace arch {

/// No architecture has it. It holds a value between the effects of one instruction.
constexpr unsigned kScratchRegister = 32;
constexpr unsigned kRegisterCount = kScratchRegister + 1;

struct Operand {
  enum class Kind : std::uint8_t { none, in_register, immediate, memory };

  Kind kind = Kind::none;
  unsigned size = 0;
  /// The register, or the one to which an address adds `value`. Nothing for a register that is not
  /// general, and for an address that counts from the instruction or from a segment.
  std::optional<unsigned> base;
  std::int64_t value = 0;
  bool is_indexed = false;  // The address adds a second register.

  [[nodiscard]] static Operand of_register(unsigned number, unsigned size = 8) {
    return {Kind::in_register, size, number};
  }
  [[nodiscard]] static Operand of_number(std::int64_t number, unsigned size = 8) {
    return {Kind::immediate, size, std::nullopt, number};
  }
  [[nodiscard]] static Operand at(unsigned base, std::int64_t offset, unsigned size = 8) {
    return {Kind::memory, size, base, offset};
  }
};

/// One step of an instruction. An operand that is `none` stands for a value that is not known.
struct Effect {
  enum class Kind : std::uint8_t {
    move,         // to = left, with zero extension.
    sign_extend,  // The same with sign extension.
    address,      // to = where `left` lies.
    add,          // to = left + right, and so on.
    subtract,
    bit_and,
    bit_or,
    bit_xor,
    negate,
    compare,     // The flags of left - right.
    test,        // The flags of left & right.
    compare_if,  // As `compare` if `condition` holds, and else the flags are `to.value`.
    select,      // to = left if the instruction's condition holds, and else right.
    from_flags,  // Something that the flags have a say in.
    unknown,
  };

  Kind kind = Kind::unknown;
  Operand to;
  Operand left;
  Operand right;
  Condition condition = Condition::equal;
};

struct Operation : Instruction {
  std::vector<Effect> effects;
  std::optional<Condition> condition;  // Of a branch or a select.
  /// A branch that looks at a register, and not at the flags, makes this test for its condition.
  std::optional<Effect> own_test;
  Operand destination;         // Of a call or a jump.
  std::string_view callee;     // The symbol that a module's call or jump is relocated to.
  std::vector<unsigned> read;  // General registers.
  std::vector<unsigned> written;
  bool writes_flags = false;
  bool is_nop = false;
  bool is_wide_exchange = false;  // cmpxchg8b or cmpxchg16b
};

/// One for each of the graph's instructions.
[[nodiscard]] std::vector<Operation> decode_operations(const elf::File& file,
                                                       const FlowGraph& graph);

/// The kernel's name for the register that has the flags, and what a value of that says.
[[nodiscard]] std::string_view status_register(unsigned machine);
[[nodiscard]] Flags flags_in(unsigned machine, std::uint64_t status);

/// What the kernel's tables say of the way on from an instruction.
struct HiddenEdge {
  enum class Kind : std::uint8_t {
    rewrite,   // The kernel makes it a jump or a no-op, for a static key or a feature of the CPU.
    fault,     // It goes there if its access to memory faults.
    dead_end,  // It is the trap of a BUG(), after which nothing runs. There is no `to`.
  };

  std::uint64_t from = 0;
  std::uint64_t to = 0;
  Kind kind = Kind::rewrite;
};

/// Those of a vmlinux or a module, ascending by `from`.
[[nodiscard]] std::vector<HiddenEdge> hidden_edges(const elf::File& file,
                                                   const elf::SymbolTable& symbols);

}  // namespace arch
