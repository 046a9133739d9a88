#pragma once
#include <capstone/capstone.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/operations.h"
#include "arch/system_calls.h"

namespace arch {

class Disassembler;
class PrologueState;

/// What one architecture's instructions mean. For this folder's own use: the other headers here
/// offer it to other folders, and describe the functions that have no comment.
class InstructionSet {
 public:
  virtual ~InstructionSet() = default;

  [[nodiscard]] virtual std::pair<cs_arch, cs_mode> capstone_mode() const = 0;
  /// Sets the flow and the target of the disassembler's current instruction.
  virtual void find_flow(const Disassembler& disassembler, Instruction& instruction) const = 0;
  /// What can be said of the instruction at the start of `bytes`, which Capstone does not know.
  [[nodiscard]] virtual std::optional<Instruction> guess(std::string_view bytes,
                                                         std::uint64_t address) const = 0;
  /// Where a jump leads that has a relocation at `place`, to `target`.
  [[nodiscard]] virtual std::uint64_t relocated_target(const Instruction& jump, std::uint64_t place,
                                                       std::uint64_t target) const = 0;

  /// `bytes` are those of one instruction.
  [[nodiscard]] virtual bool is_return(std::string_view bytes) const = 0;
  /// Whether the instruction names a register only to overwrite it, as "xor eax, eax" does.
  [[nodiscard]] virtual bool is_zeroing(const cs_insn& instruction) const = 0;
  /// Does to `state` what the instruction does.
  virtual void run_in_prologue(const cs_insn& instruction, PrologueState& state) const = 0;

  /// Adds the effects of the instruction that `operation` is so far.
  virtual void describe(const elf::File& file, Disassembler& disassembler,
                        Operation& operation) const = 0;
  [[nodiscard]] virtual std::string_view status_register() const = 0;
  [[nodiscard]] virtual Flags flags_in(std::uint64_t status) const = 0;
  /// Whether the kernel tests a feature of the CPU by an alternative that is a jump.
  [[nodiscard]] virtual bool has_alternative_jumps() const = 0;
  [[nodiscard]] virtual SystemCallFrame system_call_frame() const = 0;

  [[nodiscard]] virtual unsigned landing_pad_size(const elf::File& file,
                                                  std::uint64_t address) const = 0;
  [[nodiscard]] virtual unsigned tracing_hook_size(const elf::File& file,
                                                   std::uint64_t function) const = 0;
  [[nodiscard]] virtual std::uint64_t first_uprobe_site(const elf::File& file,
                                                        std::uint64_t function) const = 0;
  [[nodiscard]] virtual const char* uprobe_barrier(const elf::File& file,
                                                   std::uint64_t address) const = 0;
  [[nodiscard]] virtual const char* kprobe_barrier(const elf::File& file,
                                                   std::uint64_t address) const = 0;
  [[nodiscard]] virtual std::vector<std::uint64_t> addresses_taken(const elf::File& file,
                                                                   elf::Range range) const = 0;
};

namespace x86_64 {
[[nodiscard]] const InstructionSet& instruction_set();
}
namespace arm64 {
[[nodiscard]] const InstructionSet& instruction_set();
}

}  // namespace arch
