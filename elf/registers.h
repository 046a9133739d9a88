#pragma once
#include <optional>
#include <string>
#include <string_view>

// The registers of x86-64 and arm64, by their numbers in DWARF. `machine` is an EM_* constant.
namespace elf {

struct Register {
  unsigned number = 0;
  unsigned size = 8;   // The bytes that the name covers: 4 for eax.
  unsigned shift = 0;  // The bits below them: 8 for ah.
};

/// By a name of the assembler ("edi", "w0", "xmm1") or of the kernel ("di").
[[nodiscard]] std::optional<Register> find_register(unsigned machine, std::string_view name);

/// The kernel's name for a general register, such as "di" or "x0". Empty for any other.
[[nodiscard]] std::string register_name(unsigned machine, unsigned number);

[[nodiscard]] unsigned stack_pointer(unsigned machine);
[[nodiscard]] unsigned frame_pointer(unsigned machine);

/// How far the stack pointer lies below the caller's at a function's first instruction.
[[nodiscard]] int entry_stack_depth(unsigned machine);

}  // namespace elf
