#include "elf/registers.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace elf {
namespace {

constexpr std::array<std::string_view, 8> kLegacy = {"ax", "dx", "cx", "bx",
                                                     "si", "di", "bp", "sp"};
constexpr unsigned kFirstX86Vector = 17;
constexpr unsigned kFirstArmVector = 64;

std::optional<Register> find_x86(std::string_view name) {
  for (unsigned number = 0; number < kLegacy.size(); ++number) {
    const std::string_view word = kLegacy[number];
    if (name == word) return Register{number, 2};
    if (name.size() == 3 && name.ends_with(word) && (name[0] == 'r' || name[0] == 'e')) {
      return Register{number, name[0] == 'r' ? 8U : 4U};
    }
    const std::string_view stem = word.substr(0, number < 4 ? 1 : 2);
    if (name.size() != stem.size() + 1 || !name.starts_with(stem)) continue;
    if (name.back() == 'l') return Register{number, 1};
    if (name.back() == 'h' && number < 4) return Register{number, 1, 8};
  }
  if (name.starts_with("xmm")) {
    const auto index = base::parse_integer<unsigned>(name.substr(3));
    return index ? std::optional(Register{kFirstX86Vector + *index, 16}) : std::nullopt;
  }
  if (name.size() < 2 || name[0] != 'r') return std::nullopt;
  const unsigned size = name.back() == 'd'   ? 4
                        : name.back() == 'w' ? 2
                        : name.back() == 'b' ? 1
                                             : 8;
  const auto number =
      base::parse_integer<unsigned>(name.substr(1, name.size() - (size < 8 ? 2 : 1)));
  if (!number || *number < 8 || *number > 15) return std::nullopt;
  return Register{*number, size};
}

std::optional<Register> find_arm(std::string_view name) {
  if (name == "sp") return Register{31};
  if (name == "lr") return Register{30};
  if (name == "fp") return Register{29};
  const auto index = name.empty() ? std::nullopt : base::parse_integer<unsigned>(name.substr(1));
  if (!index || *index > 31) return std::nullopt;
  if (name[0] == 'x' && *index < 31) return Register{*index, 8};
  if (name[0] == 'w' && *index < 31) return Register{*index, 4};
  const std::size_t width = std::string_view("bhsdq").find(name[0]);
  if (width == std::string_view::npos) return std::nullopt;
  return Register{kFirstArmVector + *index, 1U << width};
}

}  // namespace

std::optional<Register> find_register(unsigned machine, std::string_view name) {
  return machine == EM_X86_64 ? find_x86(name) : find_arm(name);
}

std::string register_name(unsigned machine, unsigned number) {
  if (machine != EM_X86_64) {
    return number < 31 ? fmt::format("x{}", number) : number == 31 ? "sp" : "";
  }
  if (number < kLegacy.size()) return std::string(kLegacy[number]);
  return number < 16 ? fmt::format("r{}", number) : "";
}

unsigned stack_pointer(unsigned machine) {
  return machine == EM_X86_64 ? 7 : 31;
}

unsigned frame_pointer(unsigned machine) {
  return machine == EM_X86_64 ? 6 : 29;
}

unsigned result_register(unsigned /*machine*/) {
  return 0;  // ax and x0
}

std::span<const unsigned> argument_registers(unsigned machine) {
  static constexpr std::array<unsigned, 6> kX86 = {5, 4, 1, 2, 8, 9};  // di, si, dx, cx, r8, r9
  static constexpr std::array<unsigned, 8> kArm = {0, 1, 2, 3, 4, 5, 6, 7};
  if (machine == EM_X86_64) return kX86;
  return kArm;
}

std::optional<unsigned> link_register(unsigned machine) {
  return machine == EM_X86_64 ? std::nullopt : std::optional(30U);
}

unsigned goroutine_register(unsigned machine) {
  return machine == EM_X86_64 ? 14 : 28;
}

std::string_view program_counter_name(unsigned machine) {
  return machine == EM_X86_64 ? "ip" : "pc";
}

bool is_status_register(unsigned machine, std::string_view name) {
  if (machine != EM_X86_64) return name == "pstate";
  return name == "flags" || name == "orig_ax" || name == "cs" || name == "ss";
}

int saved_register_offset(unsigned machine, std::string_view name) {
  static constexpr auto kX86 = std::to_array<std::string_view>(
      {"r15", "r14", "r13", "r12", "bp",      "bx", "r11", "r10",   "r9", "r8", "ax",
       "cx",  "dx",  "si",  "di",  "orig_ax", "ip", "cs",  "flags", "sp", "ss"});
  if (machine == EM_X86_64)
    return 8 * static_cast<int>(std::ranges::find(kX86, name) - kX86.begin());
  // x0 to x30 and sp, as DWARF numbers them, and then pc and pstate.
  if (const auto general = find_arm(name)) return 8 * static_cast<int>(general->number);
  return 8 * (name == "pc" ? 32 : 33);
}

int kprobe_pc_offset(unsigned machine) {
  return machine == EM_X86_64 ? 1 : 0;  // The size of int3.
}

int entry_stack_depth(unsigned machine) {
  return machine == EM_X86_64 ? 8 : 0;  // The return address.
}

}  // namespace elf
