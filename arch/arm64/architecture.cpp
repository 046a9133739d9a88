#include "arch/architecture.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "arch/instruction_set.h"
#include "base/text.h"

namespace arch::arm64 {
namespace {

// DWARF, perf and struct pt_regs all put x0 to x30 first, and then sp.
constexpr unsigned kFirstPreserved = 19;
constexpr unsigned kGoScratch = 27;
constexpr unsigned kGoroutine = 28;
constexpr unsigned kFp = 29;
constexpr unsigned kLr = 30;
constexpr unsigned kSp = 31;
constexpr unsigned kSampledPc = 32;
constexpr unsigned kFirstVector = 64;
constexpr unsigned kVectorCount = 32;
constexpr unsigned kArgumentCount = 8;  // In general registers, and as many in vector registers.
constexpr unsigned kSystemCallArgumentCount = 6;
constexpr unsigned kAddressBits = 48;

constexpr auto kOwnCallNames =
    std::to_array<Renaming>({{"fadvise64", "fadvise64_64"}, {"personality", "arm64_personality"}});
constexpr auto kAbsentCalls = std::to_array<std::string_view>(
    {"access",     "alarm",   "chmod",    "chown",     "creat",    "dup2",    "epoll_create",
     "epoll_wait", "eventfd", "fork",     "futimesat", "getdents", "getpgrp", "inotify_init",
     "lchown",     "link",    "lstat",    "mkdir",     "mknod",    "open",    "pause",
     "pipe",       "poll",    "readlink", "rename",    "rmdir",    "select",  "signalfd",
     "stat",       "symlink", "sysfs",    "time",      "unlink",   "ustat",   "utime",
     "utimes",     "vfork"});

constexpr auto kSavedNames = std::to_array<std::string_view>(
    {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",    "x10", "x11",
     "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",   "x22", "x23",
     "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",  "pstate"});
constexpr auto kProgramCounterNames = std::to_array<std::string_view>({"pc"});

constexpr auto kSampledNames = [] {
  std::array<std::string_view, kSampledPc + 1> names;
  std::copy_n(kSavedNames.begin(), names.size(), names.begin());
  names[kLr] = "lr";
  return names;
}();

constexpr auto kGeneralNumbers = [] {
  std::array<unsigned, kSp + 1> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

std::optional<Register> find_register(std::string_view name) {
  if (name == "sp") return Register{kSp};
  if (name == "lr") return Register{kLr};
  if (name == "fp") return Register{kFp};
  const auto index = name.empty() ? std::nullopt : base::parse_integer<unsigned>(name.substr(1));
  if (!index) return std::nullopt;
  if (name[0] == 'x' && *index <= kLr) return Register{*index, 8};
  if (name[0] == 'w' && *index <= kLr) return Register{*index, 4};
  // Each letter names twice as much of a vector register as the one before.
  const std::size_t width = std::string_view("bhsdq").find(name[0]);
  if (width == std::string_view::npos || *index >= kVectorCount) return std::nullopt;
  return Register{kFirstVector + *index, 1U << width};
}

/// "CONSTANT", "REGISTER", "[BASE]", "[BASE, CONSTANT]" or "[BASE, INDEX, EXTENSION SHIFT]".
std::optional<AssemblerOperand> parse_operand(std::string_view text) {
  if (const auto whole = find_register(text.substr(text.starts_with('%') ? 1 : 0)))
    return AssemblerOperand{.base = whole};
  if (!text.starts_with('[') || !text.ends_with(']')) return AssemblerOperand{.constant = text};
  const auto parts = base::split(text.substr(1, text.size() - 2), ',');
  AssemblerOperand operand{.is_memory = true, .base = find_register(base::trim(parts[0]))};
  if (!operand.base) return std::nullopt;
  if (parts.size() == 1) return operand;
  operand.index = find_register(base::trim(parts[1]));
  if (!operand.index) operand.constant = parts[1];
  if (!operand.index || parts.size() == 2) return operand;

  const std::vector<std::string_view> words = base::words(parts[2]);
  if (words.empty()) return std::nullopt;
  operand.is_index_signed = words[0] == "sxtw";
  if (words.size() == 1) return operand;
  constexpr unsigned kLargestShift = 4;
  const auto shift = base::parse_integer<unsigned>(words[1].substr(words[1][0] == '#' ? 1 : 0));
  if (!shift || *shift > kLargestShift) return std::nullopt;
  operand.scale = 1U << *shift;
  return operand;
}

// AAPCS64. One to four floats of one size take a vector register each. Any other value of up to two
// words takes general registers, and a larger one is copied and passed by its address.

bool is_homogeneous_float(const ValueShape& shape) {
  return shape.has_only_floats && !shape.floats.empty() && shape.floats.size() <= 4 &&
         std::ranges::count(shape.floats, shape.floats[0]) == std::ssize(shape.floats);
}

/// The address of a large result goes in x8, which takes no argument.
TakenSlots start_call(const ValueShape& /*result*/) {
  return {};
}

Passing next_argument(const ValueShape& shape, TakenSlots& taken) {
  if (is_homogeneous_float(shape)) {
    taken.vector_registers += shape.floats.size();
    if (taken.vector_registers > kArgumentCount) return taken.take_stack(shape);
    return {.kind = Passing::Kind::vector_registers};
  }
  if (shape.words() > 2) {
    Passing address = next_argument({.size = 8}, taken);
    address.is_indirect = true;
    return address;
  }
  // A value that is aligned to two words starts at an even register.
  if (shape.alignment == 16) taken.general_registers += taken.general_registers % 2;
  const std::uint64_t first = taken.general_registers;
  taken.general_registers += shape.words();
  if (taken.general_registers > kArgumentCount) return taken.take_stack(shape);
  Passing passing;
  for (std::uint64_t number = first; number < taken.general_registers; ++number)
    passing.registers.push_back(static_cast<unsigned>(number));
  return passing;
}

Passing pass_result(const ValueShape& shape) {
  if (is_homogeneous_float(shape)) return {.kind = Passing::Kind::vector_registers};
  if (shape.words() > 2) return {.kind = Passing::Kind::callers_buffer};
  return {.registers = {0, 1}};
}

constexpr auto kOwnFlags = std::to_array<AbiFlag>({{"O_DIRECTORY", 040000},
                                                   {"O_NOFOLLOW", 0100000},
                                                   {"O_DIRECT", 0200000},
                                                   {"O_LARGEFILE", 0400000},
                                                   {"O_TMPFILE", 020040000},
                                                   {"PROT_BTI", 0x10},
                                                   {"PROT_MTE", 0x20}});

}  // namespace

const Architecture& architecture() {
  static const Architecture table{
      .name = "arm64",
      .machine_name = "aarch64",
      .machine = EM_AARCH64,
      .instruction_set = instruction_set(),
      .instruction_alignment = 4,
      .general_registers = std::span(kSavedNames).first(kSp + 1),
      .find_register = find_register,
      .parse_operand = parse_operand,
      .stack_pointer = kSp,
      .frame_pointer = kFp,
      .result_register = 0,
      .argument_registers = std::span(kGeneralNumbers).first(kArgumentCount),
      .preserved_registers = (1U << kSp) - (1U << kFirstPreserved),
      .link_register = kLr,
      .goroutine_register = kGoroutine,
      .go_scratch_register = kGoScratch,
      .return_address_mask = (std::uint64_t{1} << kAddressBits) - 1,
      .repeats_breakpoints = true,
      .is_char_signed = false,
      .calling_convention = {start_call, next_argument, pass_result},
      .got_relocation = R_AARCH64_GLOB_DAT,
      .plt_header_size = 32,
      .saved_registers = kSavedNames,
      .program_counter_names = kProgramCounterNames,
      .system_call_registers = std::span(kSavedNames).first(kSystemCallArgumentCount),
      .system_call_prefix = "__arm64_sys_",
      .renamed_system_calls = kOwnCallNames,
      .absent_system_calls = kAbsentCalls,
      .own_flags = kOwnFlags,
      .text_anchor = "_stext",  // _text is the image's header, which lies before it.
      .kprobe_arguments = kArgumentCount,
      .sampled = {.user_mask = (std::uint64_t{1} << kSampledNames.size()) - 1,
                  .program_counter = kSampledPc,
                  .by_dwarf_number = kGeneralNumbers,
                  .names = kSampledNames}};
  return table;
}

}  // namespace arch::arm64
