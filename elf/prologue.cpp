#include "elf/prologue.h"

#include <elf.h>

#include <algorithm>

#include "elf/disassembler.h"

namespace elf {
namespace {

constexpr std::uint64_t kMaxBytes = 1024;

/// What a register holds.
struct Content {
  enum class Kind { unknown, entry_register, caller_stack, stack_address };
  Kind kind = Kind::unknown;
  std::int64_t where = 0;  // A register's number, or an offset.
  unsigned size = 8;       // Only so many low bytes are that.
};

/// Runs copies between registers and the stack. All else only destroys what it writes.
class Machine {
 public:
  explicit Machine(unsigned machine) : disassembler_(machine), sp_(stack_pointer(machine)) {
    registers_[sp_] = {Content::Kind::stack_address, -entry_stack_depth(machine)};
  }

  Disassembler& disassembler() { return disassembler_; }
  [[nodiscard]] const std::vector<Prologue::Store>& stores() const { return stores_; }

  [[nodiscard]] std::map<unsigned, std::int64_t> stack_addresses() const {
    std::map<unsigned, std::int64_t> result;
    for (const auto& [number, content] : registers_) {
      if (content.kind == Content::Kind::stack_address) result[number] = content.where;
    }
    return result;
  }

  void step_x86(const cs_insn& instruction);
  void step_arm(const cs_insn& instruction);

 private:
  [[nodiscard]] unsigned size_of(unsigned id) const {
    return disassembler_.to_register(id).value_or(Register{}).size;
  }

  [[nodiscard]] Content get(unsigned id) const {
    const auto found = disassembler_.to_register(id);
    if (!found || found->shift != 0) return {};
    const auto known = registers_.find(found->number);
    Content content = known != registers_.end()
                          ? known->second
                          : Content{Content::Kind::entry_register, found->number, 16};
    content.size = std::min(content.size, found->size);
    return content;
  }

  void set(unsigned id, const Content& content) {
    if (const auto found = disassembler_.to_register(id)) {
      registers_[found->number] = found->shift == 0 ? content : Content{};
    }
  }

  [[nodiscard]] Content displaced(unsigned id, std::int64_t by) const {
    const Content base = get(id);
    if (base.kind != Content::Kind::stack_address || base.size < 8) return {};
    return {base.kind, base.where + by};
  }

  [[nodiscard]] Content load(const Content& address, unsigned size) const {
    if (address.kind != Content::Kind::stack_address) return {};
    for (auto store = stores_.rbegin(); store != stores_.rend(); ++store) {
      if (store->offset >= address.where + size || address.where >= store->offset + store->size) {
        continue;
      }
      if (store->offset != address.where) return {};
      size = std::min(size, store->size);
      if (store->from_register) return {Content::Kind::entry_register, *store->from_register, size};
      if (store->from_stack) return {Content::Kind::caller_stack, *store->from_stack, size};
      return {};
    }
    return address.where < 0 ? Content{}
                             : Content{Content::Kind::caller_stack, address.where, size};
  }

  void store(const Content& address, unsigned size, const Content& content) {
    if (address.kind != Content::Kind::stack_address) return;
    Prologue::Store made{.offset = address.where, .size = std::min(size, content.size)};
    if (content.kind == Content::Kind::entry_register) made.from_register = content.where;
    if (content.kind == Content::Kind::caller_stack) made.from_stack = content.where;
    stores_.push_back(made);
    if (made.size < size) stores_.push_back({made.offset + made.size, size - made.size});
  }

  void clobber() {
    for (const unsigned number : disassembler_.access().written) registers_[number] = {};
  }

  void transfer_arm(const cs_insn& instruction, bool is_store, unsigned size);

  Disassembler disassembler_;
  unsigned sp_;
  std::map<unsigned, Content> registers_;  // Those not here are as they were at entry.
  std::vector<Prologue::Store> stores_;
};

void Machine::step_x86(const cs_insn& instruction) {
  const cs_x86& x86 = instruction.detail->x86;
  const cs_x86_op& to = x86.operands[0];
  const cs_x86_op& from = x86.operands[1];
  const auto address = [&](const cs_x86_op& operand) {
    const bool is_plain =
        operand.mem.index == X86_REG_INVALID && operand.mem.segment == X86_REG_INVALID;
    return is_plain ? displaced(operand.mem.base, operand.mem.disp) : Content{};
  };
  const bool with_number = x86.op_count == 2 && to.type == X86_OP_REG && from.type == X86_OP_IMM;
  switch (instruction.id) {
    case X86_INS_PUSH:  // Saves a register or makes room, and never homes an argument.
      return set(X86_REG_RSP, displaced(X86_REG_RSP, -8));
    case X86_INS_MOV:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_MOVSS:
    case X86_INS_MOVSD:
    case X86_INS_MOVQ: {
      const Content content = from.type == X86_OP_REG   ? get(from.reg)
                              : from.type == X86_OP_MEM ? load(address(from), from.size)
                                                        : Content{};
      return to.type == X86_OP_REG ? set(to.reg, content) : store(address(to), to.size, content);
    }
    case X86_INS_LEA:
      return set(to.reg, address(from));
    case X86_INS_ADD:
    case X86_INS_SUB:
      if (!with_number) break;
      return set(to.reg, displaced(to.reg, instruction.id == X86_INS_ADD ? from.imm : -from.imm));
    case X86_INS_AND:
      if (with_number && from.imm == 1 && to.size == 1) return;  // How clang passes on a bool.
      break;
    default:
      break;
  }
  if (x86.op_count > 0 && to.type == X86_OP_MEM && (to.access & CS_AC_WRITE) != 0) {
    store(address(to), to.size, {});
  }
  clobber();
}

/// A load or store of one register or a pair. A `size` of 0 is the register's own.
void Machine::transfer_arm(const cs_insn& instruction, bool is_store, unsigned size) {
  const cs_arm64& arm = instruction.detail->arm64;
  const cs_arm64_op* end = arm.operands + arm.op_count;
  const cs_arm64_op* memory =
      std::ranges::find(arm.operands, end, ARM64_OP_MEM, &cs_arm64_op::type);
  if (memory == end || memory->mem.index != ARM64_REG_INVALID) return clobber();
  Content address = displaced(memory->mem.base, memory->mem.disp);
  if (arm.writeback) {
    set(memory->mem.base, memory + 1 < end ? displaced(memory->mem.base, memory[1].imm) : address);
  }
  for (const cs_arm64_op* each = arm.operands; each != memory; ++each) {
    const bool is_zero_word = each->reg == ARM64_REG_WZR;
    const unsigned bytes = size != 0 ? size : is_zero_word ? 4 : size_of(each->reg);
    if (is_store) {
      store(address, bytes, get(each->reg));
    } else {
      set(each->reg, load(address, bytes));
    }
    address.where += bytes;
  }
}

void Machine::step_arm(const cs_insn& instruction) {
  const cs_arm64& arm = instruction.detail->arm64;
  const std::string_view name = instruction.mnemonic;
  const cs_arm64_op* operands = arm.operands;
  for (const std::string_view stem : {"str", "stur", "stp", "ldr", "ldur", "ldp"}) {
    if (!name.starts_with(stem)) continue;
    const unsigned size = name.back() == 'b'   ? 1
                          : name.back() == 'h' ? 2
                          : name.back() == 'w' ? 4
                                               : 0;
    return transfer_arm(instruction, name[0] == 's', size);
  }
  if (name == "mov" && arm.op_count == 2 && operands[1].type == ARM64_OP_REG) {
    return set(operands[0].reg, get(operands[1].reg));
  }
  if (arm.op_count == 3 && operands[1].type == ARM64_OP_REG && operands[2].type == ARM64_OP_IMM) {
    const std::int64_t number = operands[2].imm << operands[2].shift.value;
    if (name == "add" || name == "sub") {
      return set(operands[0].reg, displaced(operands[1].reg, name == "add" ? number : -number));
    }
    if (name == "and" && number == 1) {  // How clang passes on a bool.
      Content content = get(operands[1].reg);
      content.size = 1;
      return set(operands[0].reg, content);
    }
  }
  clobber();
}

}  // namespace

Prologue read_prologue(const File& file, std::uint64_t entry, std::uint64_t body) {
  Machine machine(file.machine());
  Prologue prologue;
  const std::string_view bytes = file.bytes_at(entry, kMaxBytes);
  for (std::uint64_t at = entry + tracing_hook_size(file, entry); at - entry < bytes.size();) {
    const auto instruction = machine.disassembler().decode(bytes.substr(at - entry), at);
    const cs_insn* details = machine.disassembler().current();
    if (details == nullptr || instruction->flow != Flow::next) break;
    if (file.machine() == EM_X86_64) {
      machine.step_x86(*details);
    } else {
      machine.step_arm(*details);
    }
    at = instruction->end();
    if (at <= body) prologue.frame_registers = machine.stack_addresses();
  }
  if (body <= entry) prologue.frame_registers = Machine(file.machine()).stack_addresses();
  prologue.stores = machine.stores();
  return prologue;
}

}  // namespace elf
