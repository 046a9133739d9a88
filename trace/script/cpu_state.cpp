#include "trace/script/cpu_state.h"

#include <fmt/format.h>

#include <array>

namespace trace::script {
namespace {

std::string x86_register_name(unsigned number) {
  static constexpr auto kFirst = std::to_array({"AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP",
                                                "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"});
  constexpr int kR8 = 16;
  constexpr int kR15 = 23;
  constexpr int kXmm0 = 32;  // Each vector register has two numbers.
  if (number < kFirst.size()) return kFirst[number];
  if (number <= kR15) return fmt::format("R{}", 8 + number - kR8);
  return number >= kXmm0 ? fmt::format("XMM{}", (number - kXmm0) / 2) : fmt::format("#{}", number);
}

std::string arm64_register_name(unsigned number) {
  static constexpr auto kLast = std::to_array({"lr", "sp", "pc"});
  constexpr unsigned kLink = 30;
  if (number < kLink) return fmt::format("x{}", number);
  return number - kLink < kLast.size() ? kLast[number - kLink] : fmt::format("#{}", number);
}

/// `number` is perf's.
std::string register_name(unsigned number, std::string_view architecture) {
  if (architecture == "x86_64" || architecture.ends_with("86")) return x86_register_name(number);
  return architecture == "aarch64" ? arm64_register_name(number) : fmt::format("#{}", number);
}

/// Reads bit fields in the order of their declaration. A big-endian compiler starts at the top.
class BitFields {
 public:
  BitFields(std::uint64_t word, std::endian order) : word_(word), order_(order) {}

  unsigned take(unsigned width) {
    const unsigned shift = order_ == std::endian::big ? 64 - taken_ - width : taken_;
    taken_ += width;
    return static_cast<unsigned>(word_ >> shift) & ((1U << width) - 1);
  }

 private:
  std::uint64_t word_;
  std::endian order_;
  unsigned taken_ = 0;
};

}  // namespace

std::string describe_registers(const data::Registers& registers, std::string_view architecture) {
  std::string text;
  std::size_t index = 0;
  for (unsigned number = 0; number < 64; ++number) {
    if ((registers.mask >> number & 1) == 0) continue;
    text +=
        fmt::format("{:>5}:{:#x} ", register_name(number, architecture), registers.values[index]);
    ++index;
  }
  return text;
}

std::vector<Branch> branches_of(const model::Event& event, model::Machine& machine) {
  static constexpr auto kKinds = std::to_array<std::string_view>(
      {"", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET", "COND_CALL",
       "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX", ""});
  const data::Words words = event.details().branches;
  const model::AddressSpace& space = *event.thread->space;
  std::vector<Branch> branches;
  for (std::size_t at = 0; at < words.size(); at += 3) {
    BitFields flags(words[at + 2], event.record.block->order);  // Those of perf_branch_entry.
    branches.push_back({.from = machine.locate_anywhere(space, words[at]),
                        .to = machine.locate_anywhere(space, words[at + 1]),
                        .is_mispredicted = flags.take(1) != 0,
                        .is_predicted = flags.take(1) != 0,
                        .is_in_transaction = flags.take(1) != 0,
                        .aborts = flags.take(1) != 0,
                        .cycles = flags.take(16),
                        .kind = kKinds[flags.take(4)]});
  }
  return branches;
}

}  // namespace trace::script
