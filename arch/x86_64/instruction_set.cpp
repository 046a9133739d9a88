#include "arch/instruction_set.h"

#include "arch/prologue_state.h"
#include "arch/x86_64/operations.h"

namespace arch::x86_64 {
namespace {

using namespace std::string_view_literals;
using Content = PrologueState::Content;

constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa"sv;
constexpr std::string_view kFiveByteNop = "\x0f\x1f\x44\x00\x00"sv;
constexpr std::string_view kUd2 = "\x0f\x0b"sv;
constexpr char kCall = '\xe8';
constexpr char kRet = '\xc3';
constexpr std::string_view kInt3AndHlt = "\xcc\xf4"sv;
constexpr std::string_view kVexAndEvexPrefixes = "\xc4\xc5\x62"sv;
/// lock, es, cs, ss and ds, which before a jump means "notrack".
constexpr std::string_view kRefusedPrefixes = "\xf0\x26\x2e\x36\x3e"sv;
/// Operand size, address size, repne, rep, fs and gs.
constexpr std::string_view kAcceptedPrefixes = "\x66\x67\xf2\xf3\x64\x65"sv;

bool is_one_of(char byte, std::string_view bytes) {
  return bytes.find(byte) != std::string_view::npos;
}

Content address_of(const cs_x86_op& operand, const PrologueState& state) {
  if (operand.mem.index != X86_REG_INVALID || operand.mem.segment != X86_REG_INVALID) return {};
  return state.displaced(operand.mem.base, operand.mem.disp);
}

void run_move(const cs_x86_op& to, const cs_x86_op& from, PrologueState& state) {
  Content content;
  if (from.type == X86_OP_REG) content = state.get(from.reg);
  if (from.type == X86_OP_MEM) content = state.load(address_of(from, state), from.size);
  if (to.type == X86_OP_REG) {
    state.set(to.reg, content);
  } else {
    state.store(address_of(to, state), to.size, content);
  }
}

class Instructions final : public InstructionSet {
 public:
  [[nodiscard]] std::pair<cs_arch, cs_mode> capstone_mode() const override {
    return {CS_ARCH_X86, CS_MODE_64};
  }

  void find_flow(const Disassembler& disassembler, Instruction& instruction) const override {
    const unsigned id = disassembler.current()->id;
    if (disassembler.in_group(CS_GRP_RET) || disassembler.in_group(CS_GRP_IRET) ||
        id == X86_INS_INT3) {
      instruction.flow = Flow::leave;
      return;
    }
    if (id == X86_INS_UD2) {
      instruction.flow = Flow::trap;
      return;
    }
    if (disassembler.in_group(CS_GRP_CALL)) {
      instruction.flow = Flow::call;
    } else if (id == X86_INS_JMP || id == X86_INS_LJMP) {
      instruction.flow = Flow::jump;
    } else if (disassembler.in_group(CS_GRP_JUMP) ||
               disassembler.in_group(CS_GRP_BRANCH_RELATIVE)) {
      instruction.flow = Flow::branch;
    } else {
      return;
    }
    const cs_x86& x86 = disassembler.current()->detail->x86;
    if (x86.op_count == 1 && x86.operands[0].type == X86_OP_IMM)
      instruction.target = x86.operands[0].imm;
  }

  void describe(const elf::File& file, Disassembler& disassembler,
                Operation& operation) const override {
    if (disassembler.decode(file, operation.address)) describe_operation(disassembler, operation);
  }

  [[nodiscard]] std::string_view status_register() const override { return "flags"; }

  [[nodiscard]] Flags flags_in(std::uint64_t status) const override {
    return {static_cast<std::uint16_t>(status)};
  }

  [[nodiscard]] bool has_alternative_jumps() const override { return false; }

  [[nodiscard]] SystemCallFrame system_call_frame() const override {
    constexpr std::uint64_t kNarrowCodeSegment = 0x23;
    const auto at = [](const char* name) { return architecture().saved_register_offset(name); };
    return {at("orig_ax"), {at("di"), at("si")}, at("cs"), UINT16_MAX, kNarrowCodeSegment};
  }

  /// The kernel has a few system instructions that are newer than Capstone 4, such as rdpkru and
  /// serialize. All are 0f 01 with a register operand, perhaps after a prefix. Of any other
  /// instruction, not even the size is known.
  [[nodiscard]] std::optional<Instruction> guess(std::string_view bytes,
                                                 std::uint64_t address) const override {
    const std::size_t prefixes = bytes.find_first_not_of("\x66\xf2\xf3");
    if (prefixes > 1 || bytes.size() < prefixes + 3 || bytes.substr(prefixes, 2) != "\x0f\x01")
      return std::nullopt;
    constexpr unsigned kFirstWithRegister = 0xc0;
    constexpr unsigned kReturnFromEvent = 0xca;  // erets and eretu, which do not go on.
    const auto operand = static_cast<unsigned char>(bytes[prefixes + 2]);
    if (operand < kFirstWithRegister || operand == kReturnFromEvent) return std::nullopt;
    return Instruction{.address = address, .size = static_cast<unsigned>(prefixes + 3)};
  }

  /// The relocation counts from its own place, and the CPU from the end of the instruction.
  [[nodiscard]] std::uint64_t relocated_target(const Instruction& jump, std::uint64_t place,
                                               std::uint64_t target) const override {
    return target + (jump.end() - place);
  }

  /// It may have a prefix.
  [[nodiscard]] bool is_return(std::string_view bytes) const override {
    return bytes.ends_with(kRet);
  }

  [[nodiscard]] bool is_zeroing(const cs_insn& instruction) const override {
    const cs_x86_op* operands = instruction.detail->x86.operands;
    const unsigned id = instruction.id;
    return (id == X86_INS_XOR || id == X86_INS_SUB || id == X86_INS_SBB) &&
           operands[0].reg == operands[1].reg;
  }

  void run_in_prologue(const cs_insn& instruction, PrologueState& state) const override {
    const cs_x86& x86 = instruction.detail->x86;
    const cs_x86_op& to = x86.operands[0];
    const cs_x86_op& from = x86.operands[1];
    const bool with_number = x86.op_count == 2 && to.type == X86_OP_REG && from.type == X86_OP_IMM;
    switch (instruction.id) {
      case X86_INS_PUSH:  // Saves a register or makes room, and never homes an argument.
        return state.set(X86_REG_RSP, state.displaced(X86_REG_RSP, -8));
      case X86_INS_MOV:
      case X86_INS_MOVZX:
      case X86_INS_MOVSX:
      case X86_INS_MOVSXD:
      case X86_INS_MOVSS:
      case X86_INS_MOVSD:
      case X86_INS_MOVQ:
        return run_move(to, from, state);
      case X86_INS_LEA:
        return state.set(to.reg, address_of(from, state));
      case X86_INS_ADD:
        if (with_number) return state.set(to.reg, state.displaced(to.reg, from.imm));
        break;
      case X86_INS_SUB:
        if (with_number) return state.set(to.reg, state.displaced(to.reg, -from.imm));
        break;
      case X86_INS_AND:
        if (with_number && from.imm == 1 && to.size == 1) return;  // How clang passes on a bool.
        break;
      default:
        break;
    }
    if (x86.op_count > 0 && to.type == X86_OP_MEM && (to.access & CS_AC_WRITE) != 0)
      state.store(address_of(to, state), to.size, {});
    state.clobber();
  }

  [[nodiscard]] unsigned landing_pad_size(const elf::File& file,
                                          std::uint64_t address) const override {
    return file.bytes_at(address, kEndbr64.size()) == kEndbr64 ? unsigned{kEndbr64.size()} : 0;
  }

  [[nodiscard]] unsigned tracing_hook_size(const elf::File& file,
                                           std::uint64_t function) const override {
    const unsigned pad = landing_pad_size(file, function);
    const std::string_view next = file.bytes_at(function + pad, kFiveByteNop.size());
    // A function that makes a real call first would have to align the stack for it.
    const bool is_hook = next.starts_with(kCall) || next == kFiveByteNop;
    return is_hook ? pad + unsigned{kFiveByteNop.size()} : pad;
  }

  /// Passes the AVX instructions that only write a vector register.
  [[nodiscard]] std::uint64_t first_uprobe_site(const elf::File& file,
                                                std::uint64_t function) const override {
    std::uint64_t address = function;
    while (file.bytes_at(address, 1).find_first_of(kVexAndEvexPrefixes) == 0) {
      Disassembler disassembler(file.machine());
      const std::optional<Instruction> instruction = disassembler.decode(file, address);
      if (!instruction || disassembler.current() == nullptr) break;
      const std::string_view operands = disassembler.current()->op_str;
      const bool writes_vector =
          operands.starts_with("xmm") || operands.starts_with("ymm") || operands.starts_with("zmm");
      if (!writes_vector || disassembler.current()->detail->x86.operands[0].type != X86_OP_REG)
        break;
      address = instruction->end();
    }
    return address;
  }

  [[nodiscard]] const char* uprobe_barrier(const elf::File& file,
                                           std::uint64_t address) const override {
    for (const char byte : file.bytes_at(address, kLongestInstruction)) {
      if (is_one_of(byte, kRefusedPrefixes))
        return "uprobes do not take an instruction with a lock or segment prefix";
      // Older kernels take some of these for jumps, and so corrupt the program.
      if (is_one_of(byte, kVexAndEvexPrefixes))
        return "uprobes mistake AVX instructions for others";
      if (is_one_of(byte, kInt3AndHlt)) return "the instruction there is a trap";
      if (!is_one_of(byte, kAcceptedPrefixes)) break;
    }
    return nullptr;
  }

  [[nodiscard]] const char* kprobe_barrier(const elf::File& file,
                                           std::uint64_t address) const override {
    if (file.bytes_at(address, kUd2.size()) != kUd2) return nullptr;
    return "the instruction there is the trap of a BUG() or WARN()";
  }

  [[nodiscard]] std::vector<std::uint64_t> addresses_taken(const elf::File& file,
                                                           elf::Range range) const override {
    std::vector<std::uint64_t> found;
    Disassembler disassembler(file.machine());
    for (const Instruction& instruction : decode(file, range)) {
      disassembler.decode(file, instruction.address);
      if (disassembler.current() == nullptr) continue;
      const unsigned id = disassembler.current()->id;
      const cs_x86_op& from = disassembler.current()->detail->x86.operands[1];
      if (id == X86_INS_LEA && from.mem.base == X86_REG_RIP)
        found.push_back(instruction.end() + from.mem.disp);
      if (id == X86_INS_MOV && from.type == X86_OP_IMM) found.push_back(from.imm);
    }
    return found;
  }
};

}  // namespace

const InstructionSet& instruction_set() {
  static const Instructions instructions;
  return instructions;
}

}  // namespace arch::x86_64
