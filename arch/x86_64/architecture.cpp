#include "arch/architecture.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <string>

#include "arch/instruction_set.h"
#include "arch/x86_64/registers.h"
#include "base/text.h"

namespace arch::x86_64 {
namespace {

constexpr auto kGeneralNames =
    std::to_array<std::string_view>({"ax", "dx", "cx", "bx", "si", "di", "bp", "sp", "r8", "r9",
                                     "r10", "r11", "r12", "r13", "r14", "r15"});
constexpr auto kSavedNames = std::to_array<std::string_view>(
    {"r15", "r14", "r13", "r12", "bp",      "bx", "r11", "r10",   "r9", "r8", "ax",
     "cx",  "dx",  "si",  "di",  "orig_ax", "ip", "cs",  "flags", "sp", "ss"});
constexpr auto kProgramCounterNames = std::to_array<std::string_view>({"ip", "rip"});
constexpr auto kSystemCallNames =
    std::to_array<std::string_view>({"di", "si", "dx", "r10", "r8", "r9"});
constexpr auto kArguments = std::to_array<unsigned>({kDi, kSi, kDx, kCx, kR8, kR9});
constexpr unsigned kVectorArguments = 8;
constexpr unsigned kFirstVector = 17;

constexpr auto kSampledNames = std::to_array<std::string_view>(
    {"AX", "BX", "CX", "DX", "SI", "DI", "BP",  "SP",  "IP",  "FLAGS", "CS",  "SS",
     "DS", "ES", "FS", "GS", "R8", "R9", "R10", "R11", "R12", "R13",   "R14", "R15"});

constexpr unsigned sampled(std::string_view name) {
  return static_cast<unsigned>(std::ranges::find(kSampledNames, name) - kSampledNames.begin());
}

/// DWARF numbers the return address after the general registers.
constexpr std::array kSampledByDwarfNumber = {
    sampled("AX"),  sampled("DX"),  sampled("CX"),  sampled("BX"),  sampled("SI"),  sampled("DI"),
    sampled("BP"),  sampled("SP"),  sampled("R8"),  sampled("R9"),  sampled("R10"), sampled("R11"),
    sampled("R12"), sampled("R13"), sampled("R14"), sampled("R15"), sampled("IP")};
constexpr std::uint64_t kUnsampledSegments =
    1 << sampled("DS") | 1 << sampled("ES") | 1 << sampled("FS") | 1 << sampled("GS");

/// One of the eight registers of the 8086: "ax", "eax", "rax", "al", "ah", "sil".
std::optional<Register> find_legacy_register(std::string_view name) {
  for (unsigned number = kAx; number <= kSp; ++number) {
    const std::string word(kGeneralNames[number]);
    if (name == word) return Register{number, 2};
    if (name == 'e' + word) return Register{number, 4};
    if (name == 'r' + word) return Register{number, 8};
    const bool has_halves = word.ends_with('x');
    const std::string stem = has_halves ? word.substr(0, 1) : word;
    if (name == stem + 'l') return Register{number, 1};
    if (name == stem + 'h' && has_halves) return Register{number, 1, 8};
  }
  return std::nullopt;
}

/// "r8", "r8d", "r8w", "r8b", and so on to r15.
std::optional<Register> find_numbered_register(std::string_view name) {
  unsigned size = 8;
  if (name.ends_with('d')) size = 4;
  if (name.ends_with('w')) size = 2;
  if (name.ends_with('b')) size = 1;
  if (size < 8) name.remove_suffix(1);
  for (unsigned number = kR8; number <= kR15; ++number) {
    if (name == kGeneralNames[number]) return Register{number, size};
  }
  return std::nullopt;
}

std::optional<Register> find_register(std::string_view name) {
  if (name.starts_with("xmm")) {
    const auto index = base::parse_integer<unsigned>(name.substr(3));
    return index ? std::optional(Register{kFirstVector + *index, 16}) : std::nullopt;
  }
  const std::optional<Register> numbered = find_numbered_register(name);
  return numbered ? numbered : find_legacy_register(name);
}

std::optional<Register> parse_register(std::string_view text) {
  text = base::trim(text);
  return find_register(text.substr(text.starts_with('%') ? 1 : 0));
}

/// AT&T syntax: "$CONSTANT", "%REGISTER" or "CONSTANT(BASE,INDEX,SCALE)".
std::optional<AssemblerOperand> parse_operand(std::string_view text) {
  if (text.starts_with('$')) return AssemblerOperand{.constant = text.substr(1)};
  if (text.starts_with("%fs:")) return AssemblerOperand{.is_thread_local = true};
  if (text.starts_with('%')) {
    const AssemblerOperand operand{.base = parse_register(text)};
    return operand.base ? std::optional(operand) : std::nullopt;
  }
  const std::size_t open = text.find('(');
  AssemblerOperand operand{.is_memory = true, .constant = text.substr(0, open)};
  if (open == std::string_view::npos) return operand;
  if (!text.ends_with(')')) return std::nullopt;
  const auto parts = base::split(text.substr(open + 1, text.size() - open - 2), ',');
  // With %rip, the constant names a symbol, and so is the whole address.
  if (!parts[0].empty() && parts[0] != "%rip") {
    operand.base = parse_register(parts[0]);
    if (!operand.base) return std::nullopt;
  }
  if (parts.size() == 1) return operand;
  operand.index = parse_register(parts[1]);
  const auto scale =
      base::parse_integer<std::uint64_t>(parts.size() > 2 ? base::trim(parts[2]) : "1");
  if (!operand.index || !scale) return std::nullopt;
  operand.scale = *scale;
  return operand;
}

// The System V ABI. A value of up to two words is split, and each word takes a general register if
// it holds an integer, and a vector register if not. If they do not all get one, none does.

bool is_class_memory(const ValueShape& shape) {
  constexpr std::uint64_t kLongDouble = 16;
  return shape.words() > 2 || shape.is_packed || std::ranges::count(shape.floats, kLongDouble) > 0;
}

bool is_returned_in_memory(const ValueShape& shape) {
  return shape.is_record && is_class_memory(shape);
}

/// The caller says first where a large result goes.
TakenSlots start_call(const ValueShape& result) {
  return {.general_registers = is_returned_in_memory(result) ? 1U : 0U};
}

Passing next_argument(const ValueShape& shape, TakenSlots& taken) {
  const auto integers = static_cast<std::uint64_t>(std::ranges::count(shape.has_integer, true));
  const std::uint64_t vectors = shape.words() - integers;
  if (is_class_memory(shape) || taken.general_registers + integers > kArguments.size() ||
      taken.vector_registers + vectors > kVectorArguments) {
    return taken.take_stack(shape);
  }
  Passing passing;
  for (std::uint64_t word = 0; word < shape.words(); ++word) {
    passing.registers.push_back(shape.has_integer.at(word) ? kArguments[taken.general_registers++]
                                                           : Passing::kInVector);
  }
  taken.vector_registers += vectors;
  return passing;
}

Passing pass_result(const ValueShape& shape) {
  if (is_returned_in_memory(shape)) return {.registers = {kAx}, .is_indirect = true};
  Passing passing;
  unsigned next = kAx;
  for (const bool is_integer : shape.has_integer) {
    passing.registers.push_back(is_integer ? next : Passing::kInVector);
    if (is_integer) next = kDx;
  }
  return passing;
}

constexpr auto kOwnFlags = std::to_array<AbiFlag>({{"O_DIRECT", 040000},
                                                   {"O_LARGEFILE", 0100000},
                                                   {"O_DIRECTORY", 0200000},
                                                   {"O_NOFOLLOW", 0400000},
                                                   {"O_TMPFILE", 020200000},
                                                   {"MAP_32BIT", 0x40}});

}  // namespace

const Architecture& architecture() {
  static const Architecture table{
      .name = "x86-64",
      .machine_name = "x86_64",
      .machine = EM_X86_64,
      .instruction_set = instruction_set(),
      .general_registers = kGeneralNames,
      .find_register = find_register,
      .parse_operand = parse_operand,
      .stack_pointer = kSp,
      .frame_pointer = kBp,
      .result_register = kAx,
      .argument_registers = kArguments,
      .preserved_registers = 1 << kBx | 1 << kBp | 1 << kR12 | 1 << kR13 | 1 << kR14 | 1 << kR15,
      .goroutine_register = kR14,
      .entry_stack_depth = 8,  // The return address.
      .is_char_signed = true,
      .calling_convention = {start_call, next_argument, pass_result},
      .got_relocation = R_X86_64_GLOB_DAT,
      .plt_header_size = 16,
      .saved_registers = kSavedNames,
      .program_counter_names = kProgramCounterNames,
      .system_call_registers = kSystemCallNames,
      .system_call_prefix = "__x64_sys_",
      .own_flags = kOwnFlags,
      .text_anchor = "_text",
      .kprobe_arguments = UINT32_MAX,  // It goes on to the stack.
      .kprobe_pc_offset = 1,           // The size of int3.
      .traps_after_store = true,
      .unfinished_flag = 1 << 16,  // RF
      .sampled = {.user_mask = ((1 << kSampledNames.size()) - 1) & ~kUnsampledSegments,
                  .program_counter = sampled("IP"),
                  .by_dwarf_number = kSampledByDwarfNumber,
                  .names = kSampledNames,
                  .vector_prefix = "XMM"}};
  return table;
}

}  // namespace arch::x86_64
