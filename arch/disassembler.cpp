#include "arch/disassembler.h"

#include <string>

#include "arch/instruction_set.h"
#include "base/error.h"
#include "base/library.h"

namespace arch {
namespace {

/// Its tables take milliseconds to relocate.
const char* library() {
  static const std::string soname = "libcapstone.so." + std::to_string(CS_API_MAJOR);
  return soname.c_str();
}

}  // namespace

Disassembler::Disassembler(unsigned machine) : architecture_(of(machine)) {
  const auto [family, mode] = architecture_.instruction_set.capstone_mode();
  if (IMPORTED(library(), cs_open)(family, mode, &handle_) != CS_ERR_OK) {
    throw base::Error(
        {.message = "this build of Capstone cannot decode " + std::string(architecture_.name)});
  }
  IMPORTED(library(), cs_option)(handle_, CS_OPT_DETAIL, CS_OPT_ON);
  current_ = IMPORTED(library(), cs_malloc)(handle_);
}

Disassembler::~Disassembler() {
  IMPORTED(library(), cs_free)(current_, 1);
  IMPORTED(library(), cs_close)(&handle_);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the handle stands for.
void Disassembler::use_att_syntax() {
  IMPORTED(library(), cs_option)(handle_, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
}

std::optional<Instruction> Disassembler::decode(std::string_view bytes, std::uint64_t address) {
  const auto* code = reinterpret_cast<const std::uint8_t*>(bytes.data());
  std::size_t size = bytes.size();
  std::uint64_t next = address;
  known_ = IMPORTED(library(), cs_disasm_iter)(handle_, &code, &size, &next, current_);
  if (!known_) return architecture_.instruction_set.guess(bytes, address);
  Instruction instruction{.address = address, .size = current_->size};
  architecture_.instruction_set.find_flow(*this, instruction);
  return instruction;
}

bool Disassembler::in_group(cs_group_type group) const {
  return IMPORTED(library(), cs_insn_group)(handle_, current_, group);
}

std::optional<Register> Disassembler::to_register(unsigned capstone_id) const {
  const char* name = IMPORTED(library(), cs_reg_name)(handle_, capstone_id);
  return name == nullptr ? std::nullopt : architecture_.find_register(name);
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

}  // namespace arch
