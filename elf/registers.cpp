#include "elf/registers.h"

#include <elf.h>
#include <fmt/core.h>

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

int entry_stack_depth(unsigned machine) {
  return machine == EM_X86_64 ? 8 : 0;  // The return address.
}

}  // namespace elf
