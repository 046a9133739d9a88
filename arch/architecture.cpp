#include "arch/architecture.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"

namespace arch {
namespace {

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// The two that are supported stand here for their variants that are not.
std::string unsupported_name(unsigned machine) {
  switch (machine) {
    case EM_386:
      return "i386";
    case EM_ARM:
      return "32-bit ARM";
    case EM_RISCV:
      return "RISC-V";
    case EM_PPC:
      return "PowerPC";
    case EM_PPC64:
      return "PowerPC 64";
    case EM_S390:
      return "s390";
    case EM_MIPS:
      return "MIPS";
    case EM_SPARCV9:
      return "SPARC";
    case EM_LOONGARCH:
      return "LoongArch";
    case EM_X86_64:
      return "x32";
    case EM_AARCH64:
      return "32-bit or big-endian arm64";
    default:
      return fmt::format("ELF machine {}", machine);
  }
}

[[noreturn]] void refuse_named(std::string_view subject, std::string_view name) {
  std::string supported;
  for (const Architecture* each : all()) {
    if (!supported.empty()) supported += each == all().back() ? " and " : ", ";
    supported += each->name;
  }
  throw base::Error({.message = fmt::format("{} is for {}, and only {} are supported", subject,
                                            name, supported)});
}

}  // namespace

std::string_view Architecture::register_name(std::uint64_t number) const {
  return number < general_registers.size() ? general_registers[number] : "";
}

bool Architecture::is_program_counter(std::string_view register_name) const {
  return is_among(program_counter_names, register_name);
}

bool Architecture::is_status_register(std::string_view register_name) const {
  return is_among(saved_registers, register_name) && !is_among(general_registers, register_name) &&
         !is_program_counter(register_name);
}

int Architecture::saved_register_offset(std::string_view register_name) const {
  const auto index = std::ranges::find(saved_registers, register_name) - saved_registers.begin();
  return static_cast<int>(index * sizeof(std::uint64_t));
}

std::span<const Architecture* const> all() {
  static const std::array supported = {&x86_64::architecture(), &arm64::architecture()};
  return supported;
}

const Architecture* find(unsigned machine) {
  const auto found = std::ranges::find(all(), machine, &Architecture::machine);
  return found == all().end() ? nullptr : *found;
}

const Architecture* find(std::string_view machine_name) {
  const auto found = std::ranges::find(all(), machine_name, &Architecture::machine_name);
  return found == all().end() ? nullptr : *found;
}

const Architecture& of(unsigned machine) {
  const Architecture* found = find(machine);
  if (found == nullptr) refuse("the code", machine);
  return *found;
}

const Architecture& running() {
  utsname names{};
  ::uname(&names);
  const Architecture* found = find(names.machine);
  if (found == nullptr) refuse_named("this kernel", names.machine);
  return *found;
}

void refuse(std::string_view subject, unsigned machine) {
  refuse_named(subject, unsupported_name(machine));
}

}  // namespace arch
