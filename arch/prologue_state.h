#pragma once
#include <cstdint>
#include <map>
#include <vector>

#include "arch/disassembler.h"
#include "arch/prologue.h"

namespace arch {

/// The registers and the stack part of the way through a prologue. For this folder's own use.
///
/// Nothing is known of any value but where it came from. An InstructionSet runs copies between
/// registers and the stack on it, and additions to stack addresses. All else only destroys what it
/// writes. Registers have Capstone's ids here.
class PrologueState {
 public:
  /// What a register or a stack slot holds.
  struct Content {
    enum class Kind : std::uint8_t { unknown, entry_register, caller_stack, stack_address };

    Kind kind = Kind::unknown;
    std::int64_t where = 0;  // A register's number, or an offset from the caller's stack pointer.
    unsigned size = 8;       // Only so many low bytes are that.
  };

  /// At a function's entry. `disassembler` must outlive this.
  explicit PrologueState(const Disassembler& disassembler);

  [[nodiscard]] unsigned size_of(unsigned id) const;
  [[nodiscard]] Content get(unsigned id) const;
  void set(unsigned id, const Content& content);
  /// The register plus a number, which is known only if the register points into the stack.
  [[nodiscard]] Content displaced(unsigned id, std::int64_t by) const;
  [[nodiscard]] Content load(const Content& address, unsigned size) const;
  void store(const Content& address, unsigned size, const Content& content);
  /// Forgets the registers that the disassembler's current instruction writes.
  void clobber();

  [[nodiscard]] const std::vector<Prologue::Store>& stores() const { return stores_; }
  /// As in Prologue::frame_registers.
  [[nodiscard]] std::map<unsigned, std::int64_t> stack_addresses() const;

 private:
  const Disassembler& disassembler_;
  std::map<unsigned, Content> registers_;  // Those not here are as they were at entry.
  std::vector<Prologue::Store> stores_;
};

}  // namespace arch
