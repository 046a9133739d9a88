#pragma once
#include <capstone/capstone.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/architecture.h"
#include "arch/instructions.h"

namespace arch {

/// On any architecture.
constexpr std::uint64_t kLongestInstruction = 15;

/// Owns a Capstone handle. For this folder's own use.
class Disassembler {
 public:
  /// Throws if the machine, an EM_* constant, is not supported.
  explicit Disassembler(unsigned machine);
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler();

  [[nodiscard]] const Architecture& architecture() const { return architecture_; }

  /// It turns the operands around too, so it is only for their text.
  void use_att_syntax();

  /// Decodes the instruction at the start of `bytes`. It is the current one until the next call.
  std::optional<Instruction> decode(std::string_view bytes, std::uint64_t address);
  std::optional<Instruction> decode(const elf::File& file, std::uint64_t address) {
    return decode(file.bytes_at(address, kLongestInstruction), address);
  }

  /// Null if Capstone does not know it.
  [[nodiscard]] const cs_insn* current() const { return known_ ? current_ : nullptr; }
  [[nodiscard]] bool in_group(cs_group_type group) const;
  [[nodiscard]] std::optional<Register> to_register(unsigned capstone_id) const;

  struct Access {
    std::vector<unsigned> read;  // Numbers in DWARF.
    std::vector<unsigned> written;
  };
  [[nodiscard]] Access access() const;

 private:
  const Architecture& architecture_;
  csh handle_ = 0;
  cs_insn* current_ = nullptr;
  bool known_ = false;
};

}  // namespace arch
