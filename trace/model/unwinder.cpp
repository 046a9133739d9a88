// Call frame information gives, for each instruction, a rule that leads to the caller:
//
// 1. An expression yields the canonical frame address (CFA), which is the stack pointer as it was
//    before the call. It is mostly "sp + N" or "frame pointer + 16".
// 2. For each register, another expression says where the caller's value was saved, mostly at
//    "CFA - N". One of these registers is the return address.
//
// libdw parses the tables, and they are run here, on the registers and the piece of stack that the
// sample has. A value that is not among those is unknown, and so is all that is computed from it.
// Most samples fall on addresses that have been seen, so each address's rule is kept.
#include "trace/model/unwinder.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "arch/architecture.h"
#include "trace/model/hash.h"

namespace trace::model {
namespace {

constexpr std::size_t kMaxFrames = 127;
constexpr int kRegisterCount = 32;
constexpr std::size_t kRecentRules = 1 << 13;
constexpr std::size_t kStackWorthFetching = 4096;

using Word = std::optional<std::uint64_t>;
using Operations = std::span<const Dwarf_Op>;

using arch::Architecture;

/// A sample does not say whose registers it has. Of the architectures whose program counter it may
/// hold, the one that numbers it highest is meant, since a low number is some register in each.
const Architecture* architecture_of(const data::Registers& registers) {
  const Architecture* best = nullptr;
  for (const Architecture* each : arch::all()) {
    const unsigned pc = each->sampled.program_counter;
    if ((registers.mask >> pc & 1) != 0 && (best == nullptr || pc > best->sampled.program_counter))
      best = each;
  }
  return best;
}

/// A sample holds a value for each bit of its mask, the lowest first.
Word sampled(const data::Registers& registers, unsigned number) {
  const std::uint64_t bit = std::uint64_t{1} << number;
  if ((registers.mask & bit) == 0) return std::nullopt;
  return registers.values[std::popcount(registers.mask & (bit - 1))];
}

/// What is known of one frame.
struct State {
  std::array<std::uint64_t, kRegisterCount> registers{};  // By their numbers in DWARF.
  std::uint32_t known = 0;                                // A bit for each of them.
  std::string_view stack;
  std::uint64_t stack_start = 0;
  Word frame_address;

  [[gnu::always_inline]] void set(unsigned number, Word value) {
    registers[number] = value.value_or(0);
    known = value ? known | 1U << number : known & ~(1U << number);
  }

  [[nodiscard, gnu::always_inline]] Word load(std::uint64_t address) const {
    constexpr std::size_t kSize = sizeof(std::uint64_t);
    const std::uint64_t offset = address - stack_start;
    if (stack.size() < kSize || offset > stack.size() - kSize) return std::nullopt;
    return base::load<std::uint64_t>(stack.data() + offset);
  }

  [[nodiscard, gnu::always_inline]] Word register_plus(std::uint64_t number,
                                                       std::uint64_t offset) const {
    if (number >= registers.size() || (known >> number & 1) == 0) return std::nullopt;
    return registers[number] + offset;
  }

  /// Knows the operations that compilers, PLTs and signal frames use.
  [[nodiscard]] Word evaluate(Operations operations) const {
    constexpr std::size_t kDeepest = 8;
    std::array<std::uint64_t, kDeepest> values{};
    std::size_t count = 0;
    for (const Dwarf_Op& operation : operations) {
      const Word result = step(operation, values, count);
      if (!result || count == values.size()) return std::nullopt;
      values[count++] = *result;
    }
    return count > 0 ? Word(values[count - 1]) : std::nullopt;
  }

  /// Takes the operation's operands off `values`, and returns what it pushes.
  [[nodiscard]] Word step(const Dwarf_Op& operation, std::span<const std::uint64_t> values,
                          std::size_t& count) const {
    const unsigned code = operation.atom;
    if (code == DW_OP_call_frame_cfa) return frame_address;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return code - DW_OP_lit0;
    if (code >= DW_OP_const1u && code <= DW_OP_consts) return operation.number;
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
      return register_plus(code - DW_OP_breg0, operation.number);
    }
    if (code == DW_OP_bregx) return register_plus(operation.number, operation.number2);
    if (code == DW_OP_regx) return register_plus(operation.number, 0);

    if (count == 0) return std::nullopt;
    const std::uint64_t top = values[--count];
    if (code == DW_OP_stack_value) return top;
    if (code == DW_OP_plus_uconst) return top + operation.number;
    if (code == DW_OP_deref) return load(top);

    if (count == 0) return std::nullopt;
    const std::uint64_t below = values[--count];
    if (code == DW_OP_plus) return below + top;
    if (code == DW_OP_and) return below & top;
    if (code == DW_OP_shl) return top < 64 ? below << top : 0;
    if (code == DW_OP_ge) return below >= top ? 1 : 0;
    return std::nullopt;
  }
};

}  // namespace

/// How to get the caller's registers at one address. Nearly all expressions are a register or the
/// CFA plus an offset, and are kept as just that.
struct Unwinder::Rule {
  struct Offset {
    std::uint64_t number = 0;  // Of a register.
    std::uint64_t offset = 0;
  };

  const Architecture* architecture = nullptr;
  Offset plain_frame_address{.number = kRegisterCount};
  std::vector<Dwarf_Op> frame_address;  // If it is not plain.
  std::vector<Offset> saved;            // Each register lies so far from the CFA.
  std::vector<std::pair<unsigned, std::vector<Dwarf_Op>>> computed;  // By register.
  std::uint32_t unchanged = 0;                                       // A bit for each register.
  unsigned return_address = kRegisterCount;                          // Which register that is.
  bool is_signal = false;
  /// Whether a chain of frame pointers from this address has been seen to lack the caller.
  bool skips_caller = false;

  void set_frame_address(Operations operations) {
    if (operations.size() == 1 && operations[0].atom == DW_OP_bregx) {
      plain_frame_address = {operations[0].number, operations[0].number2};
    } else {
      frame_address.assign(operations.begin(), operations.end());
    }
  }

  void add_register(unsigned number, Operations operations) {
    const bool is_plain = operations.size() == 2 && operations[0].atom == DW_OP_call_frame_cfa;
    if (is_plain && operations[1].atom == DW_OP_plus_uconst) {
      saved.push_back({number, operations[1].number});
      return;
    }
    const bool goes_without_saying = is_plain && operations[1].atom == DW_OP_stack_value &&
                                     number == architecture->stack_pointer;
    if (!goes_without_saying)
      computed.emplace_back(number, std::vector(operations.begin(), operations.end()));
  }

  /// Moves `state` to the caller, and returns where that goes on.
  [[gnu::always_inline]] Word apply(State& state) const {
    const Word cfa = frame_address.empty() ? state.register_plus(plain_frame_address.number,
                                                                 plain_frame_address.offset)
                                           : state.evaluate(frame_address);
    if (!cfa) return std::nullopt;
    if (computed.empty()) {
      restore_saved(state, *cfa);
    } else {
      restore_all(state, *cfa);
    }
    return state.register_plus(return_address, 0);
  }

 private:
  [[gnu::always_inline]] void restore_saved(State& state, std::uint64_t cfa) const {
    state.known &= unchanged;
    state.set(architecture->stack_pointer, cfa);
    for (const auto& [number, offset] : saved)
      state.set(static_cast<unsigned>(number), state.load(cfa + offset));
  }

  void restore_all(State& state, std::uint64_t cfa) const {
    State callee = state;
    callee.frame_address = cfa;
    restore_saved(state, cfa);
    for (const auto& [number, operations] : computed) {
      const Word result = callee.evaluate(operations);
      const bool is_value =
          operations.back().atom == DW_OP_stack_value || operations.back().atom == DW_OP_regx;
      state.set(number, is_value || !result ? result : callee.load(*result));
    }
  }
};

/// The rules of one image, from .eh_frame or else from .debug_frame.
class Unwinder::Rules {
 public:
  explicit Rules(const Image& image)
      : image_(image), exceptions_(dwarf_getcfi_elf(image.file->handle()), dwarf_cfi_end) {}

  /// Where the image has none, it is one that finds no caller.
  Rule& at(std::uint64_t address) {
    const auto [entry, is_new] = known_.try_emplace(address);
    if (is_new) read(address, entry->second);
    return entry->second;
  }

 private:
  [[nodiscard]] Dwarf_Frame* find(std::uint64_t address) const {
    Dwarf_Frame* frame = nullptr;
    if (dwarf_cfi_addrframe(exceptions_.get(), address, &frame) == 0) return frame;
    // Opening the debuginfo may mean unpacking all of it.
    if (!image_.debug_file || (image_.debug_file->section(".debug_frame") == nullptr &&
                               image_.debug_file->section(".zdebug_frame") == nullptr))
      return nullptr;
    Dwarf_CFI* debug_frame = dwarf_getcfi(image_.debug_file->dwarf());
    return dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : nullptr;
  }

  void read(std::uint64_t address, Rule& rule) const {
    rule.architecture = arch::find(image_.file->machine());
    const std::unique_ptr<Dwarf_Frame, void (*)(void*)> frame(find(address), std::free);
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (!frame || dwarf_frame_cfa(frame.get(), &operations, &count) != 0) return;
    rule.set_frame_address({operations, count});
    const int return_address = dwarf_frame_info(frame.get(), nullptr, nullptr, &rule.is_signal);
    rule.return_address = static_cast<unsigned>(return_address);
    for (int number = 0; number < kRegisterCount; ++number) {
      std::array<Dwarf_Op, 3> room;
      if (dwarf_frame_register(frame.get(), number, room.data(), &operations, &count) != 0)
        continue;
      // No operations mean "the same value" if they are null, and otherwise "undefined". That is
      // also said of registers that were merely not mentioned, but of the return address it marks
      // the outermost frame.
      if (count > 0) {
        rule.add_register(number, {operations, count});
      } else if (operations == nullptr || number != return_address) {
        rule.unchanged |= rule.architecture->preserved_registers & 1U << number;
      }
    }
  }

  const Image& image_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> exceptions_;
  std::unordered_map<std::uint64_t, Rule> known_;
};

Unwinder::Rule* Unwinder::look_up(const AddressSpace& space, std::uint64_t ip) {
  const Frame frame = machine_.locate(space, PERF_RECORD_MISC_USER, ip);
  const Image* image = frame.image;
  if (image == nullptr || !image->file || arch::find(image->file->machine()) == nullptr)
    return nullptr;
  const Word linked = image->link_address(frame.address);
  if (!linked) return nullptr;
  std::shared_ptr<Rules>& rules = rules_[image];
  if (!rules) rules = std::make_shared<Rules>(*image);
  return &rules->at(*linked);
}

[[gnu::always_inline]] inline Unwinder::Rule* Unwinder::rule_at(const AddressSpace& space,
                                                                std::uint64_t ip) {
  if (recent_.empty()) recent_.resize(kRecentRules);
  Recent& recent = recent_[mix(space.version(), ip) % kRecentRules];
  if (recent.ip != ip || recent.version != space.version())
    recent = {space.version(), ip, look_up(space, ip)};
  return recent.rule;
}

void Unwinder::unwind(const AddressSpace& space, const data::SampleDetails& sample,
                      std::vector<std::uint64_t>& chain) {
  const data::Registers& registers = sample.user_registers;
  if (registers.abi != PERF_SAMPLE_REGS_ABI_64) return;
  // On x86 the bits from 32 up stand for vector registers, which stacks are not sampled with.
  const Architecture* found = architecture_of(registers);
  if (found == nullptr) return;
  const Architecture& architecture = *found;
  State state{.stack = sample.user_stack};
  // Each frame's place follows from the one before, so their cache misses would come one by one.
  constexpr std::size_t kLine = 64;
  for (std::size_t at = 0; at < std::min(state.stack.size(), kStackWorthFetching); at += kLine)
    __builtin_prefetch(state.stack.data() + at);
  for (unsigned number = 0; number < architecture.sampled.by_dwarf_number.size(); ++number)
    state.set(number, sampled(registers, architecture.sampled.by_dwarf_number[number]));
  state.stack_start = state.registers[architecture.stack_pointer];
  Word pc = sampled(registers, architecture.sampled.program_counter);
  bool follows_call = false;
  for (std::size_t depth = 0; depth < kMaxFrames && pc.value_or(0) != 0; ++depth) {
    const std::uint64_t address = *pc & architecture.return_address_mask;
    // A return address is shown as perf shows it: one less, and so within its call.
    chain.push_back(follows_call ? address - 1 : address);
    const Rule* rule = rule_at(space, chain.back());
    if (rule == nullptr || rule->architecture != &architecture) return;
    const std::uint64_t sp = state.registers[architecture.stack_pointer];
    const Word next = rule->apply(state);
    if (next == pc && state.registers[architecture.stack_pointer] == sp) return;
    pc = next;
    follows_call = !rule->is_signal;
  }
}

/// The rule is run without the frame pointer, and on arm64 without the stack. So it finds a return
/// address only in a function that has no frame at this point.
void Unwinder::add_skipped_caller(const AddressSpace& space, const data::SampleDetails& sample,
                                  std::vector<std::uint64_t>& chain, std::size_t first) {
  Rule* rule = first < chain.size() ? rule_at(space, chain[first]) : nullptr;
  if (rule == nullptr) return;
  const Architecture& architecture = *rule->architecture;
  State state;
  state.set(architecture.stack_pointer, state.stack_start);  // Only offsets from it matter.
  if (const std::optional<unsigned> link = architecture.link_register) {
    state.set(*link, sampled(sample.user_registers, architecture.sampled.by_dwarf_number[*link]));
  } else {
    state.stack = sample.user_stack;
  }
  const Word found = rule->apply(state);
  if (!found) return;
  const std::uint64_t caller = *found & architecture.return_address_mask;
  // A return probe puts the address of the kernel's trampoline there, which is in no file.
  const Map* map = space.find(caller);
  if (map == nullptr || map->image->path == "[uprobes]") return;

  // Some kernels add the caller themselves at some instructions. Under recursion the next frame
  // has that address in either case, so it takes the outermost call to tell.
  if (first + 1 == chain.size() || chain[first + 1] != caller) rule->skips_caller = true;
  if (rule->skips_caller)
    chain.insert(chain.begin() + static_cast<std::ptrdiff_t>(first) + 1, caller);
}

}  // namespace trace::model
