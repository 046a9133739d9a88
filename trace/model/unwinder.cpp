#include "trace/model/unwinder.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <array>
#include <cstdlib>
#include <span>

namespace trace::model {
namespace {

using Word = std::optional<std::uint64_t>;
/// By their numbers in DWARF.
using Registers = std::array<Word, 32>;
using Operations = std::span<const Dwarf_Op>;

constexpr std::size_t kMaxFrames = 127;

struct Architecture {
  unsigned machine;
  int sampled_pc;  // perf's number.
  int sp;
  std::uint64_t address_mask;  // arm64 signs return addresses in their high bits.
  std::uint32_t kept;          // The registers that a call preserves.
};
constexpr Architecture kX86{EM_X86_64, 8, 7, UINT64_MAX, 0xf048};
constexpr Architecture kArm{EM_AARCH64, 32, 31, (std::uint64_t{1} << 48) - 1, 0x7ff80000};

Word sampled(const data::Registers& registers, int number) {
  if ((registers.mask >> number & 1) == 0) return std::nullopt;
  return registers.values[std::popcount(registers.mask & ((std::uint64_t{1} << number) - 1))];
}

Registers in_dwarf_order(const data::Registers& registers, const Architecture& architecture) {
  static constexpr auto kX86Order =
      std::to_array({0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8});
  Registers result;
  const bool is_x86 = architecture.machine == EM_X86_64;
  for (std::size_t index = 0; index < (is_x86 ? kX86Order.size() : result.size()); ++index) {
    result[index] = sampled(registers, is_x86 ? kX86Order[index] : static_cast<int>(index));
  }
  return result;
}

/// One frame's view of the sample.
struct State {
  Registers registers;
  std::string_view stack;
  std::uint64_t stack_start = 0;
  Word frame_address;

  [[nodiscard]] Word load(Word address) const {
    if (!address || stack.size() < 8 || *address - stack_start > stack.size() - 8)
      return std::nullopt;
    return base::load<std::uint64_t>(stack.data() + (*address - stack_start));
  }

  [[nodiscard]] Word based(std::uint64_t number, std::uint64_t offset) const {
    return number < registers.size() && registers[number] ? Word(*registers[number] + offset)
                                                          : std::nullopt;
  }

  /// Knows what compilers, PLTs and signal frames use.
  [[nodiscard]] Word evaluate(Operations operations) const {
    std::array<std::uint64_t, 8> values{};
    std::size_t count = 0;
    for (const Dwarf_Op& operation : operations) {
      const Word result = step(operation, values, count);
      if (!result || count == values.size()) return std::nullopt;
      values[count++] = *result;
    }
    return count > 0 ? Word(values[count - 1]) : std::nullopt;
  }

  /// Takes the operands off `values`.
  [[nodiscard]] Word step(const Dwarf_Op& operation, std::span<const std::uint64_t> values,
                          std::size_t& count) const {
    const unsigned code = operation.atom;
    if (code == DW_OP_call_frame_cfa) return frame_address;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return code - DW_OP_lit0;
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
      return based(code - DW_OP_breg0, operation.number);
    if (code == DW_OP_bregx || code == DW_OP_regx)
      return based(operation.number, code == DW_OP_bregx ? operation.number2 : 0);
    if (code >= DW_OP_const1u && code <= DW_OP_consts) return operation.number;
    if (count == 0) return std::nullopt;
    const std::uint64_t top = values[--count];
    if (code == DW_OP_stack_value) return top;
    if (code == DW_OP_plus_uconst) return top + operation.number;
    if (code == DW_OP_deref) return load(top);
    if (count == 0) return std::nullopt;
    const std::uint64_t below = values[--count];
    if (code == DW_OP_plus) return below + top;
    if (code == DW_OP_and) return below & top;
    if (code == DW_OP_shl) return below << (top & 63);
    return code == DW_OP_ge ? Word(below >= top) : std::nullopt;
  }
};

/// How to get the caller's registers at one address.
struct Rule {
  std::vector<Dwarf_Op> frame_address;
  std::vector<std::pair<int, std::vector<Dwarf_Op>>> saved;
  std::uint32_t unchanged = 0;
  int return_address = -1;
  bool is_signal = false;

  /// Moves `state` to the caller, and returns where that goes on.
  Word apply(State& state, const Architecture& architecture) const {
    state.frame_address = state.evaluate(frame_address);
    if (!state.frame_address || return_address < 0 || return_address >= std::ssize(state.registers))
      return std::nullopt;
    Registers caller;
    for (std::size_t number = 0; number < caller.size(); ++number) {
      if (((unchanged & architecture.kept) >> number & 1) != 0)
        caller[number] = state.registers[number];
    }
    caller[architecture.sp] = state.frame_address;
    for (const auto& [number, operations] : saved) {
      const Word result = state.evaluate(operations);
      const bool is_value =
          operations.back().atom == DW_OP_stack_value || operations.back().atom == DW_OP_regx;
      caller[number] = is_value ? result : state.load(result);
    }
    state.registers = caller;
    return caller[return_address];
  }
};

}  // namespace

class Unwinder::Rules {
 public:
  explicit Rules(const Image& image)
      : image_(image), exceptions_(dwarf_getcfi_elf(image.file->handle()), dwarf_cfi_end) {}

  const Rule& at(std::uint64_t address) {
    const auto [entry, is_new] = known_.try_emplace(address);
    if (is_new) read(address, entry->second);
    return entry->second;
  }

 private:
  void read(std::uint64_t address, Rule& rule) const {
    Dwarf_Frame* frame = nullptr;
    if (dwarf_cfi_addrframe(exceptions_.get(), address, &frame) != 0 &&
        (!image_.debug_file ||
         dwarf_cfi_addrframe(dwarf_getcfi(image_.debug_file->dwarf()), address, &frame) != 0)) {
      return;
    }
    const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owned(frame, std::free);
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0) return;
    rule.frame_address.assign(operations, operations + count);
    rule.return_address = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal);
    for (int number = 0; number < std::ssize(Registers()); ++number) {
      std::array<Dwarf_Op, 3> room;
      if (dwarf_frame_register(frame, number, room.data(), &operations, &count) != 0) continue;
      if (count > 0) {
        rule.saved.emplace_back(number, std::vector(operations, operations + count));
      } else if (operations == nullptr || number != rule.return_address) {
        rule.unchanged |= 1U << number;
      }
    }
  }

  const Image& image_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> exceptions_;
  std::unordered_map<std::uint64_t, Rule> known_;
};

void Unwinder::unwind(const AddressSpace& space, const data::SampleDetails& sample,
                      std::vector<std::uint64_t>& chain) {
  const data::Registers& registers = sample.user_registers;
  if (registers.abi != PERF_SAMPLE_REGS_ABI_64) return;
  // On x86 the bits from 32 up stand for vector registers, which stacks are not sampled with.
  const Architecture& architecture = sampled(registers, kArm.sampled_pc) ? kArm : kX86;
  State state{in_dwarf_order(registers, architecture), sample.user_stack};
  state.stack_start = state.registers[architecture.sp].value_or(0);
  Word pc = sampled(registers, architecture.sampled_pc);
  bool follows_call = false;
  for (std::size_t depth = 0; depth < kMaxFrames && pc.value_or(0) != 0; ++depth) {
    const std::uint64_t address = *pc & architecture.address_mask;
    // A return address is shown as perf shows it: one less, and so within its call.
    chain.push_back(address - (follows_call ? 1 : 0));
    const Frame frame = machine_.locate(space, PERF_RECORD_MISC_USER, chain.back());
    const Image* image = frame.image;
    if (image == nullptr || !image->file || image->file->machine() != architecture.machine) return;
    const Word linked = image->link_address(frame.address);
    if (!linked) return;
    std::shared_ptr<Rules>& rules = rules_[image];
    if (!rules) rules = std::make_shared<Rules>(*image);
    const Rule& rule = rules->at(*linked);
    const Word sp = state.registers[architecture.sp];
    const Word next = rule.apply(state, architecture);
    if (next == pc && state.registers[architecture.sp] == sp) return;
    pc = next;
    follows_call = !rule.is_signal;
  }
}

}  // namespace trace::model
