#include "trace/script/cpu_state.h"

#include <fmt/format.h>

#include <array>

namespace trace::script {
namespace {

std::string register_name(unsigned number, std::string_view architecture) {
  static constexpr auto kX86 = std::to_array({"AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP",
                                              "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"});
  static constexpr auto kArm = std::to_array({"lr", "sp", "pc"});
  if (architecture == "x86_64" || architecture.ends_with("86")) {
    if (number < kX86.size()) return kX86[number];
    return number < 24 ? fmt::format("R{}", number - 8) : fmt::format("XMM{}", number / 2 - 16);
  }
  if (architecture != "aarch64" || number > 32) return fmt::format("#{}", number);
  return number < 30 ? fmt::format("x{}", number) : kArm[number - 30];
}

}  // namespace

std::string describe_registers(const data::Registers& registers, std::string_view architecture) {
  std::string text;
  std::uint64_t left = registers.mask;
  for (std::size_t index = 0; left != 0; ++index, left &= left - 1) {
    text += fmt::format("{:>5}:{:#x} ", register_name(std::countr_zero(left), architecture),
                        registers.values[index]);
  }
  return text;
}

std::vector<Branch> branches_of(const model::Event& event, model::Machine& machine) {
  static constexpr auto kKinds = std::to_array<std::string_view>(
      {"", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET", "COND_CALL",
       "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX", ""});
  const data::Words words = event.details().branches;
  // The flags are bit fields, which a big-endian compiler lays out from the top.
  const bool from_top = event.record.block->order == std::endian::big;
  std::vector<Branch> branches;
  for (std::size_t at = 0; at < words.size(); at += 3) {
    const auto bits = [&](unsigned first, unsigned count) {
      return static_cast<unsigned>(words[at + 2] >> (from_top ? 64 - first - count : first) &
                                   ((1U << count) - 1));
    };
    branches.push_back({machine.locate_anywhere(*event.thread->space, words[at]),
                        machine.locate_anywhere(*event.thread->space, words[at + 1]),
                        bits(0, 1) != 0, bits(1, 1) != 0, bits(2, 1) != 0, bits(3, 1) != 0,
                        bits(4, 16), kKinds[bits(20, 4)]});
  }
  return branches;
}

}  // namespace trace::script
