#pragma once
#include <optional>
#include <span>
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
[[nodiscard]] unsigned result_register(unsigned machine);
/// Those in which C passes words, in order.
[[nodiscard]] std::span<const unsigned> argument_registers(unsigned machine);
/// Where a call leaves its return address; nothing if that is the stack.
[[nodiscard]] std::optional<unsigned> link_register(unsigned machine);
/// Where Go keeps the running goroutine.
[[nodiscard]] unsigned goroutine_register(unsigned machine);

/// The kernel's name for it: "ip" or "pc".
[[nodiscard]] std::string_view program_counter_name(unsigned machine);
/// Whether `name` is one of the other words that the kernel saves, such as "flags".
[[nodiscard]] bool is_status_register(unsigned machine, std::string_view name);
/// The offset in struct pt_regs of a register with this name of the kernel's.
[[nodiscard]] int saved_register_offset(unsigned machine, std::string_view name);
/// How far past its instruction a kprobe sees the program counter.
[[nodiscard]] int kprobe_pc_offset(unsigned machine);

/// How far the stack pointer lies below the caller's at a function's first instruction.
[[nodiscard]] int entry_stack_depth(unsigned machine);

}  // namespace elf
