#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "arch/calling_convention.h"

// All that differs between architectures. Each has a folder here, with its table and its
// InstructionSet. A new one needs such a folder, and an entry in all().
namespace arch {

class InstructionSet;

/// Registers have their numbers in DWARF, here and wherever nothing else is said.
struct Register {
  unsigned number = 0;
  unsigned size = 8;   // The bytes that the name covers: 4 for eax.
  unsigned shift = 0;  // The bits below them: 8 for ah.
};

/// An operand as the assembler writes it, which is how a marker describes its arguments. Its value,
/// or its address, is `constant + base + index * scale`.
struct AssemblerOperand {
  bool is_memory = false;
  bool is_thread_local = false;
  std::string_view constant;  // Numbers and symbols, such as "table+16". It may be empty.
  std::optional<Register> base;
  std::optional<Register> index;
  bool is_index_signed = false;
  std::uint64_t scale = 1;
};

/// The registers in a perf sample, which perf numbers in a way of its own.
struct SampledRegisters {
  std::uint64_t user_mask = 0;  // Those that can be asked for.
  unsigned program_counter = 0;
  std::span<const unsigned> by_dwarf_number;
  std::span<const std::string_view> names;
  /// Vector registers, if they can be sampled, take two numbers each from kFirstVector on.
  std::string_view vector_prefix;

  static constexpr unsigned kFirstVector = 32;
};

/// A system call that the kernel defines under another name than programs know it by.
struct Renaming {
  std::string_view known;
  std::string_view defined;
};

/// A flag of the system call interface, such as O_DIRECT.
struct AbiFlag {
  std::string_view name;
  std::uint64_t bits = 0;
};

struct Architecture {
  std::string_view name;          // "x86-64"
  std::string_view machine_name;  // As `uname -m` prints it.
  unsigned machine = 0;           // EM_*
  const InstructionSet& instruction_set;
  unsigned instruction_alignment = 1;

  /// The kernel's names of the general registers, by number.
  std::span<const std::string_view> general_registers;
  /// By a name of the assembler ("edi", "w0", "xmm1") or of the kernel ("di").
  std::optional<Register> (*find_register)(std::string_view name);
  /// Nothing if it is malformed.
  std::optional<AssemblerOperand> (*parse_operand)(std::string_view text);
  unsigned stack_pointer = 0;
  unsigned frame_pointer = 0;
  unsigned result_register = 0;
  std::span<const unsigned> argument_registers;  // Those in which C passes words, in order.
  std::uint32_t preserved_registers = 0;         // A bit for each that a call leaves as it was.
  std::optional<unsigned> link_register;         // Nothing if return addresses go on the stack.
  unsigned goroutine_register = 0;
  std::optional<unsigned> go_scratch_register;  // In which Go's assembler builds large constants.
  /// How far the stack pointer lies below the caller's at a function's first instruction.
  int entry_stack_depth = 0;
  /// The bits of a program's return address that are no signature.
  std::uint64_t return_address_mask = UINT64_MAX;
  /// Whether a hardware breakpoint can fire twice for one execution. The kernel switches it off for
  /// a single step with interrupts on, and on again wherever that step ends, which may be in an
  /// interrupt's handler.
  bool repeats_breakpoints = false;

  bool is_char_signed = false;
  CallingConvention calling_convention;
  unsigned got_relocation = 0;  // The R_* that fills in the address of a variable.
  unsigned plt_header_size = 0;

  /// The members of the kernel's struct pt_regs, each of which is a word.
  std::span<const std::string_view> saved_registers;
  /// The kernel's name for it, and then any others.
  std::span<const std::string_view> program_counter_names;
  std::span<const std::string_view> system_call_registers;
  std::string_view system_call_prefix;  // Of the function that takes a system call's pt_regs.
  std::span<const Renaming> renamed_system_calls;  // Beyond those of every architecture.
  /// Those that others have. Its kernel may have their functions, which no 64-bit program reaches.
  std::span<const std::string_view> absent_system_calls;
  std::span<const AbiFlag> own_flags;  // Those that differ between architectures.
  /// The kernel's first symbol that kallsyms can look up.
  std::string_view text_anchor;
  /// How many arguments a kprobe's $argN reaches.
  unsigned kprobe_arguments = 0;
  /// How far past its instruction a kprobe sees the program counter.
  int kprobe_pc_offset = 0;
  /// Whether a watchpoint traps once the store is done. Otherwise it traps before it.
  bool traps_after_store = false;
  /// The bit of the saved "flags" which says that the trap came amid an instruction that repeats.
  std::int32_t unfinished_flag = 0;

  SampledRegisters sampled;

  /// The kernel's name for a general register, such as "di" or "x0". Empty for any other.
  [[nodiscard]] std::string_view register_name(std::uint64_t number) const;
  [[nodiscard]] std::string_view program_counter_name() const { return program_counter_names[0]; }
  [[nodiscard]] bool is_program_counter(std::string_view register_name) const;
  /// Whether the kernel saves it beside the general registers and the program counter, as "flags".
  [[nodiscard]] bool is_status_register(std::string_view register_name) const;
  /// Its offset in struct pt_regs.
  [[nodiscard]] int saved_register_offset(std::string_view register_name) const;
};

[[nodiscard]] std::span<const Architecture* const> all();

/// By EM_* constant, or by the name that `uname -m` prints. Null if it is not supported.
[[nodiscard]] const Architecture* find(unsigned machine);
[[nodiscard]] const Architecture* find(std::string_view machine_name);

/// Throws where find() gives null.
[[nodiscard]] const Architecture& of(unsigned machine);
/// That of the running kernel. Throws if it is not supported.
[[nodiscard]] const Architecture& running();

/// Throws "SUBJECT is for RISC-V, and only ... are supported".
[[noreturn]] void refuse(std::string_view subject, unsigned machine);

namespace x86_64 {
[[nodiscard]] const Architecture& architecture();
}
namespace arm64 {
[[nodiscard]] const Architecture& architecture();
}

}  // namespace arch
