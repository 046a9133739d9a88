#include "elf/disassembler.h"

#include <elf.h>

#include <string>

#include "base/error.h"
#include "base/library.h"

namespace elf {
namespace {

/// Its tables take milliseconds to relocate.
const char* library() {
  static const std::string soname = "libcapstone.so." + std::to_string(CS_API_MAJOR);
  return soname.c_str();
}

}  // namespace

Disassembler::Disassembler(unsigned machine) : machine_(machine) {
  const bool is_x86 = machine == EM_X86_64;
  if ((!is_x86 && machine != EM_AARCH64) ||
      IMPORTED(library(), cs_open)(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
                                   is_x86 ? CS_MODE_64 : CS_MODE_ARM, &handle_) != CS_ERR_OK) {
    throw base::Error({.message = "only x86-64 and arm64 code can be decoded"});
  }
  IMPORTED(library(), cs_option)(handle_, CS_OPT_DETAIL, CS_OPT_ON);
  current_ = IMPORTED(library(), cs_malloc)(handle_);
}

Disassembler::~Disassembler() {
  IMPORTED(library(), cs_free)(current_, 1);
  IMPORTED(library(), cs_close)(&handle_);
}

std::optional<Instruction> Disassembler::decode(std::string_view bytes, std::uint64_t address) {
  Instruction instruction{.address = address, .size = 4};
  const auto* code = reinterpret_cast<const std::uint8_t*>(bytes.data());
  std::size_t size = bytes.size();
  known_ = IMPORTED(library(), cs_disasm_iter)(handle_, &code, &size, &address, current_);
  if (!known_) {
    if (machine_ == EM_X86_64 || bytes.size() < instruction.size) return std::nullopt;
    return instruction;  // They all have one size.
  }
  instruction.size = current_->size;
  if (machine_ == EM_X86_64) {
    find_x86_flow(instruction);
  } else {
    find_arm_flow(instruction);
  }
  return instruction;
}

bool Disassembler::in_group(cs_group_type group) const {
  return IMPORTED(library(), cs_insn_group)(handle_, current_, group);
}

void Disassembler::find_x86_flow(Instruction& instruction) const {
  const cs_x86& x86 = current_->detail->x86;
  const unsigned id = current_->id;
  const bool is_direct = x86.op_count == 1 && x86.operands[0].type == X86_OP_IMM;
  if (in_group(CS_GRP_RET) || in_group(CS_GRP_IRET)) {
    instruction.flow = Flow::leave;
  } else if (id == X86_INS_UD2 || id == X86_INS_INT3) {
    instruction.flow = id == X86_INS_UD2 ? Flow::trap : Flow::leave;
  } else if (in_group(CS_GRP_CALL) || in_group(CS_GRP_JUMP) || in_group(CS_GRP_BRANCH_RELATIVE)) {
    instruction.flow = in_group(CS_GRP_CALL)                     ? Flow::call
                       : id == X86_INS_JMP || id == X86_INS_LJMP ? Flow::jump
                                                                 : Flow::branch;
    if (is_direct) instruction.target = x86.operands[0].imm;
  }
}

void Disassembler::find_arm_flow(Instruction& instruction) const {
  const cs_arm64& arm = current_->detail->arm64;
  switch (current_->id) {
    case ARM64_INS_RET:
    case ARM64_INS_ERET:
      instruction.flow = Flow::leave;
      return;
    case ARM64_INS_BRK:
      instruction.flow = Flow::trap;
      return;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
      instruction.flow = Flow::call;
      break;
    case ARM64_INS_B:
    case ARM64_INS_BR:
      instruction.flow =
          arm.cc == ARM64_CC_INVALID || arm.cc == ARM64_CC_AL ? Flow::jump : Flow::branch;
      break;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
      instruction.flow = Flow::branch;
      break;
    default:
      return;
  }
  if (arm.op_count > 0 && arm.operands[arm.op_count - 1].type == ARM64_OP_IMM) {
    instruction.target = arm.operands[arm.op_count - 1].imm;
  }
}

std::optional<Register> Disassembler::to_register(unsigned capstone_id) const {
  const char* name = IMPORTED(library(), cs_reg_name)(handle_, capstone_id);
  return name == nullptr ? std::nullopt : find_register(machine_, name);
}

Disassembler::Access Disassembler::access() const {
  Access result;
  cs_regs read;
  cs_regs written;
  std::uint8_t read_count = 0;
  std::uint8_t written_count = 0;
  if (!known_ || IMPORTED(library(), cs_regs_access)(handle_, current_, read, &read_count, written,
                                                     &written_count) != CS_ERR_OK) {
    return result;
  }
  for (unsigned index = 0; index < read_count; ++index) {
    if (const auto found = to_register(read[index])) result.read.push_back(found->number);
  }
  for (unsigned index = 0; index < written_count; ++index) {
    if (const auto found = to_register(written[index])) result.written.push_back(found->number);
  }
  return result;
}

}  // namespace elf
