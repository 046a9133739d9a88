#include "trace/script/cpu_state.h"

#include <fmt/format.h>

#include <array>

#include "arch/architecture.h"

namespace trace::script {
namespace {

/// `number` is perf's.
std::string register_name(unsigned number, std::string_view architecture) {
  // perf numbers the registers of i386 as those of x86-64.
  const arch::Architecture* known =
      arch::find(architecture.ends_with("86") ? "x86_64" : architecture);
  if (known == nullptr) return fmt::format("#{}", number);
  const arch::SampledRegisters& sampled = known->sampled;
  if (number < sampled.names.size()) return std::string(sampled.names[number]);
  if (sampled.vector_prefix.empty() || number < arch::SampledRegisters::kFirstVector)
    return fmt::format("#{}", number);
  return fmt::format("{}{}", sampled.vector_prefix,
                     (number - arch::SampledRegisters::kFirstVector) / 2);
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
