#pragma once
#include <capstone/capstone.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "elf/instructions.h"
#include "elf/registers.h"

namespace elf {

/// Owns a Capstone handle for x86-64 or arm64. For this folder's own use.
class Disassembler {
 public:
  /// Throws for any other machine.
  explicit Disassembler(unsigned machine);
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler();

  /// Decodes the instruction at the start of `bytes`. It is the current one until the next call.
  std::optional<Instruction> decode(std::string_view bytes, std::uint64_t address);

  /// Null for an arm64 instruction that Capstone does not know.
  [[nodiscard]] const cs_insn* current() const { return known_ ? current_ : nullptr; }
  [[nodiscard]] std::optional<Register> to_register(unsigned capstone_id) const;

  struct Access {
    std::vector<unsigned> read;  // Numbers in DWARF.
    std::vector<unsigned> written;
  };
  [[nodiscard]] Access access() const;

 private:
  [[nodiscard]] bool in_group(cs_group_type group) const;
  void find_x86_flow(Instruction& instruction) const;
  void find_arm_flow(Instruction& instruction) const;

  unsigned machine_;
  csh handle_ = 0;
  cs_insn* current_ = nullptr;
  bool known_ = false;
};

}  // namespace elf
