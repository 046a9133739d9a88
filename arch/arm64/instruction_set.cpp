#include "arch/instruction_set.h"

#include <algorithm>
#include <map>

#include "arch/arm64/operations.h"
#include "arch/prologue_state.h"
#include "base/byte_reader.h"

namespace arch::arm64 {
namespace {

using Content = PrologueState::Content;

constexpr unsigned kSize = 4;  // Of every instruction.

/// A family of instructions: the bits that they share. Capstone 4 predates many of them.
struct Encoding {
  std::uint32_t bits = 0;
  std::uint32_t free = 0;  // Those that tell the members apart.

  [[nodiscard]] constexpr bool matches(std::uint32_t word) const { return (word & ~free) == bits; }
};

constexpr std::uint32_t kKeyB = 1 << 10;
constexpr Encoding kRet{0xd65f03c0};
constexpr Encoding kAuthenticatedRet{0xd65f0bff, kKeyB};
constexpr Encoding kAuthenticatedJump{0xd61f0800, 0x010007ff};
constexpr Encoding kAuthenticatedCall{0xd63f0800, 0x010007ff};
constexpr Encoding kExceptionReturn{0xd69f03e0, 0x00000c1f};
constexpr Encoding kException{0xd4000000, 0x00ffffff};  // svc, brk and their like.
constexpr Encoding kWriteSystemRegister{0xd5100000, 0x000fffff};
constexpr Encoding kWriteProcessorState{0xd500401f, 0x00070fe0};
constexpr Encoding kLoadExclusive{0x08400000, 0xc03fffff};
constexpr Encoding kStoreExclusive{0x08000000, 0xc03fffff};
constexpr Encoding kPairCompareAndSwap{0x08200000, 0x405fffff};  // It lies among those two.
constexpr Encoding kLoadLiteral{0x18000000, 0xc4ffffff};
constexpr Encoding kLoadLiteralToGeneral{0x18000000, 0xc0ffffff};
constexpr Encoding kPrefetchLiteral{0xd8000000, 0x00ffffff};

// Hints are no-ops to a CPU that does not know them.
constexpr Encoding kHint{0xd503201f, 0x00000fe0};
constexpr Encoding kNop{0xd503201f};
constexpr Encoding kBti{0xd503241f, 0x000000c0};
constexpr Encoding kSignLinkRegister{0xd503231f, 0x00000060};  // paciasp and three more.
constexpr Encoding kSignX17{0xd503211f, 0x00000040};
constexpr Encoding kStripLinkRegister{0xd50320ff};

bool is_any(std::uint32_t word, std::initializer_list<Encoding> families) {
  return std::ranges::any_of(families, [&](const Encoding& each) { return each.matches(word); });
}

/// 0, which is no instruction, outside the file's code.
std::uint32_t word_at(const elf::File& file, std::uint64_t address) {
  const std::string_view bytes = file.bytes_at(address, kSize);
  return bytes.size() == kSize ? base::load<std::uint32_t>(bytes.data()) : 0;
}

std::uint32_t word_of(const cs_insn& instruction) {
  return base::load<std::uint32_t>(reinterpret_cast<const char*>(instruction.bytes));
}

/// A trap between an exclusive load and its store makes the store fail, and the loop around the
/// two then never ends.
bool is_within_exclusive_pair(const elf::File& file, std::uint64_t address) {
  constexpr unsigned kFarthest = 128;  // The architecture promises progress within so many bytes.
  for (unsigned back = kSize; back <= kFarthest; back += kSize) {
    const std::uint32_t word = word_at(file, address - back);
    if (kPairCompareAndSwap.matches(word)) continue;
    if (kLoadExclusive.matches(word)) return true;
    if (is_any(word, {kStoreExclusive, kRet, kAuthenticatedRet})) return false;
  }
  return false;
}

/// The kernel runs a probed instruction at another address, or else imitates it. For these it does
/// neither, and of a uprobe it does not say so.
const char* barrier_for_any_probe(const elf::File& file, std::uint64_t address) {
  const std::uint32_t word = word_at(file, address);
  if (kException.matches(word)) return "the instruction there is a system call or a trap";
  if (is_any(word, {kLoadExclusive, kStoreExclusive}) || is_within_exclusive_pair(file, address))
    return "the instruction there is part of an exclusive load and store, which a probe would "
           "break";
  if (is_any(word, {kAuthenticatedRet, kAuthenticatedJump, kAuthenticatedCall}))
    return "the kernel cannot step a branch that authenticates its target";
  if (is_any(word, {kWriteSystemRegister, kWriteProcessorState, kExceptionReturn}))
    return "the kernel cannot step an instruction that writes a system register";
  if (kHint.matches(word) &&
      !is_any(word, {kNop, kBti, kSignLinkRegister, kSignX17, kStripLinkRegister})) {
    return "the kernel cannot step an instruction that authenticates a pointer, waits or yields";
  }
  return nullptr;
}

/// A load or store of one register or a pair. A `size` of 0 is the register's own.
void run_transfer(const cs_arm64& arm, bool is_store, unsigned size, PrologueState& state) {
  const cs_arm64_op* end = arm.operands + arm.op_count;
  const cs_arm64_op* memory =
      std::ranges::find(arm.operands, end, ARM64_OP_MEM, &cs_arm64_op::type);
  if (memory == end || memory->mem.index != ARM64_REG_INVALID) return state.clobber();
  Content address = state.displaced(memory->mem.base, memory->mem.disp);
  if (arm.writeback) {
    // "[sp, #-16]!" moves the base to the address, and "[sp], #16" moves it afterwards.
    const bool is_post_indexed = memory + 1 < end;
    state.set(memory->mem.base,
              is_post_indexed ? state.displaced(memory->mem.base, memory[1].imm) : address);
  }
  for (const cs_arm64_op* each = arm.operands; each != memory; ++each) {
    const unsigned own_size = each->reg == ARM64_REG_WZR ? 4 : state.size_of(each->reg);
    const unsigned bytes = size != 0 ? size : own_size;
    if (is_store) {
      state.store(address, bytes, state.get(each->reg));
    } else {
      state.set(each->reg, state.load(address, bytes));
    }
    address.where += bytes;
  }
}

/// The size that ends a name such as "strb" or "ldrsw", or 0.
unsigned size_in_name(std::string_view name) {
  if (name.ends_with('b')) return 1;
  if (name.ends_with('h')) return 2;
  return name.ends_with('w') ? 4 : 0;
}

Flow flow_of(const cs_insn& instruction) {
  switch (instruction.id) {
    case ARM64_INS_RET:
    case ARM64_INS_ERET:
      return Flow::leave;
    case ARM64_INS_BRK:
      return Flow::trap;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
      return Flow::call;
    case ARM64_INS_B:
    case ARM64_INS_BR: {
      const auto condition = instruction.detail->arm64.cc;
      return condition == ARM64_CC_INVALID || condition == ARM64_CC_AL ? Flow::jump : Flow::branch;
    }
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
      return Flow::branch;
    default:
      return Flow::next;
  }
}

Flow authenticated_flow_of(std::uint32_t word) {
  if (kAuthenticatedRet.matches(word)) return Flow::leave;
  if (kAuthenticatedJump.matches(word)) return Flow::jump;
  return kAuthenticatedCall.matches(word) ? Flow::call : Flow::next;
}

class Instructions final : public InstructionSet {
 public:
  [[nodiscard]] std::pair<cs_arch, cs_mode> capstone_mode() const override {
    return {CS_ARCH_ARM64, CS_MODE_ARM};
  }

  void find_flow(const Disassembler& disassembler, Instruction& instruction) const override {
    const cs_insn& current = *disassembler.current();
    instruction.flow = flow_of(current);
    if (instruction.flow == Flow::next) instruction.flow = authenticated_flow_of(word_of(current));
    const cs_arm64& arm = current.detail->arm64;
    const bool has_target = instruction.flow == Flow::call || instruction.flow == Flow::jump ||
                            instruction.flow == Flow::branch;
    if (has_target && arm.op_count > 0 && arm.operands[arm.op_count - 1].type == ARM64_OP_IMM)
      instruction.target = arm.operands[arm.op_count - 1].imm;
  }

  [[nodiscard]] std::optional<Instruction> guess(std::string_view bytes,
                                                 std::uint64_t address) const override {
    if (bytes.size() < kSize) return std::nullopt;
    return Instruction{address, kSize,
                       authenticated_flow_of(base::load<std::uint32_t>(bytes.data()))};
  }

  [[nodiscard]] std::uint64_t relocated_target(const Instruction& /*jump*/, std::uint64_t /*place*/,
                                               std::uint64_t target) const override {
    return target;
  }

  [[nodiscard]] bool is_return(std::string_view bytes) const override {
    return is_any(base::load<std::uint32_t>(bytes.data()), {kRet, kAuthenticatedRet});
  }

  [[nodiscard]] bool is_zeroing(const cs_insn& /*instruction*/) const override { return false; }

  void run_in_prologue(const cs_insn& instruction, PrologueState& state) const override {
    const cs_arm64& arm = instruction.detail->arm64;
    const std::string_view name = instruction.mnemonic;
    for (const std::string_view stem : {"str", "stur", "stp", "ldr", "ldur", "ldp"}) {
      if (name.starts_with(stem))
        return run_transfer(arm, stem.starts_with("st"), size_in_name(name), state);
    }
    const cs_arm64_op& to = arm.operands[0];
    const cs_arm64_op& from = arm.operands[1];
    if (name == "mov" && arm.op_count == 2 && from.type == ARM64_OP_REG)
      return state.set(to.reg, state.get(from.reg));
    if (arm.op_count == 3 && from.type == ARM64_OP_REG && arm.operands[2].type == ARM64_OP_IMM) {
      const std::int64_t number = arm.operands[2].imm << arm.operands[2].shift.value;
      if (name == "add") return state.set(to.reg, state.displaced(from.reg, number));
      if (name == "sub") return state.set(to.reg, state.displaced(from.reg, -number));
      if (name == "and" && number == 1) {  // How clang passes on a bool.
        Content content = state.get(from.reg);
        content.size = 1;
        return state.set(to.reg, content);
      }
    }
    state.clobber();
  }

  void describe(const elf::File& file, Disassembler& /*disassembler*/,
                Operation& operation) const override {
    describe_operation(word_at(file, operation.address), operation);
  }

  [[nodiscard]] std::string_view status_register() const override { return "pstate"; }

  [[nodiscard]] Flags flags_in(std::uint64_t status) const override {
    return flags_from_nzcv(status >> 28 & 0xf);
  }

  [[nodiscard]] bool has_alternative_jumps() const override { return true; }

  /// The result has replaced x0 by then. Its old value and the call's number follow pstate.
  [[nodiscard]] SystemCallFrame system_call_frame() const override {
    constexpr std::uint64_t kNarrowMode = 0x10;
    const int status = architecture().saved_register_offset("pstate");
    const int second = architecture().saved_register_offset("x1");
    return {status + 16, {status + 8, second}, status, kNarrowMode, kNarrowMode};
  }

  /// The kernel leaves a probe on a "bti".
  [[nodiscard]] unsigned landing_pad_size(const elf::File& /*file*/,
                                          std::uint64_t /*address*/) const override {
    return 0;
  }

  /// -fpatchable-function-entry leaves no-ops, of which ftrace takes two.
  [[nodiscard]] unsigned tracing_hook_size(const elf::File& file,
                                           std::uint64_t function) const override {
    constexpr unsigned kLargest = 64 * kSize;
    unsigned size = kBti.matches(word_at(file, function)) ? kSize : 0;
    while (size < kLargest && kNop.matches(word_at(file, function + size))) size += kSize;
    return size;
  }

  [[nodiscard]] std::uint64_t first_uprobe_site(const elf::File& /*file*/,
                                                std::uint64_t function) const override {
    return function;
  }

  [[nodiscard]] const char* uprobe_barrier(const elf::File& file,
                                           std::uint64_t address) const override {
    if (kLoadLiteral.matches(word_at(file, address)))
      return "uprobes do not take a load from an address that counts from the instruction";
    return barrier_for_any_probe(file, address);
  }

  [[nodiscard]] const char* kprobe_barrier(const elf::File& file,
                                           std::uint64_t address) const override {
    const std::uint32_t word = word_at(file, address);
    const bool is_imitated = kLoadLiteralToGeneral.matches(word) && !kPrefetchLiteral.matches(word);
    if (kLoadLiteral.matches(word) && !is_imitated)
      return "kprobes do not take this load from an address that counts from the instruction";
    return barrier_for_any_probe(file, address);
  }

  /// An address is formed by "adr", or by "adrp" for its page and "add" for the rest.
  [[nodiscard]] std::vector<std::uint64_t> addresses_taken(const elf::File& file,
                                                           elf::Range range) const override {
    std::vector<std::uint64_t> found;
    std::map<unsigned, std::uint64_t> pages;  // By register.
    Disassembler disassembler(file.machine());
    for (const Instruction& instruction : decode(file, range)) {
      disassembler.decode(file, instruction.address);
      if (disassembler.current() == nullptr) continue;
      const unsigned id = disassembler.current()->id;
      const cs_arm64_op* operands = disassembler.current()->detail->arm64.operands;
      if (id == ARM64_INS_ADR) found.push_back(operands[1].imm);
      if (id == ARM64_INS_ADRP) pages[operands[0].reg] = operands[1].imm;
      if (id == ARM64_INS_ADD && operands[2].type == ARM64_OP_IMM &&
          pages.contains(operands[1].reg))
        found.push_back(pages[operands[1].reg] + operands[2].imm);
    }
    return found;
  }
};

}  // namespace

const InstructionSet& instruction_set() {
  static const Instructions instructions;
  return instructions;
}

}  // namespace arch::arm64
