#pragma once
#include <linux/bpf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bpf {

/// A helper takes r1 to r5, returns r0, and keeps only r6 and above. r10 is the top of the stack.
enum Reg : std::uint8_t { r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10 };

/// A register, or a number that is extended by its sign.
struct Operand {
  Operand(Reg from) : reg(from) {}                                         // NOLINT(*-explicit-*)
  Operand(std::int64_t from) : number(static_cast<std::int32_t>(from)) {}  // NOLINT(*-explicit-*)

  std::optional<Reg> reg;
  std::int32_t number = 0;
};

struct Address {
  Reg base = r10;
  std::int32_t offset = 0;

  [[nodiscard]] constexpr Address operator+(std::size_t more) const {
    return {base, offset + static_cast<std::int32_t>(more)};
  }
};

/// On 64 bits. Division is unsigned.
enum class Op : std::uint8_t {
  add = BPF_ADD,
  sub = BPF_SUB,
  mul = BPF_MUL,
  div = BPF_DIV,
  mod = BPF_MOD,
  bit_and = BPF_AND,
  bit_or = BPF_OR,
  bit_xor = BPF_XOR,
  shl = BPF_LSH,
  shr = BPF_RSH,
  sar = BPF_ARSH,
};

enum class If : std::uint8_t {
  equal = BPF_JEQ,
  not_equal = BPF_JNE,
  any_bits = BPF_JSET,
  // Unsigned.
  above = BPF_JGT,
  at_least = BPF_JGE,
  below = BPF_JLT,
  at_most = BPF_JLE,
  // Signed.
  greater = BPF_JSGT,
  greater_equal = BPF_JSGE,
  less = BPF_JSLT,
  less_equal = BPF_JSLE,
};

struct Label {
  std::size_t index = 0;
};

/// A program's instructions, as bytes so that equal programs can be found.
using Code = std::string;

/// Writes BPF instructions. Sizes are in bytes: 1, 2, 4 or 8.
class Assembler {
 public:
  /// A jump has 16 bits for its distance.
  static constexpr std::size_t kMaxInstructions = 32'767;

  [[nodiscard]] Label label();
  /// The next instruction is the label's.
  void place(Label label);

  void move(Reg to, Operand from);
  void move_word(Reg to, std::uint64_t word);
  void compute(Op op, Reg left, Operand right);
  void negate(Reg reg);
  /// Reverses all eight.
  void swap_bytes(Reg reg);
  /// Fills all but the low `size` bytes with their sign, or else with zeros.
  void extend(Reg reg, unsigned size, bool is_signed);

  /// Extends with zeros.
  void load(Reg to, Address from, unsigned size = 8);
  void store(Address to, Operand from, unsigned size = 8);
  void add_atomically(Address to, Reg amount);
  /// Stores `value` if the word equals r0, and leaves the word as it was in r0. Needs Linux 5.12.
  void compare_and_exchange(Address word, Reg value);
  void point(Reg to, Address at);

  /// What helpers take for the map with this descriptor.
  void name_map(Reg to, int map);
  /// Into the value of an array that has only one.
  void point_into_map(Reg to, int map, std::size_t offset = 0);
  /// At the kernel's variable with this id in BTF.
  void point_at_variable(Reg to, std::uint32_t id);

  void call(bpf_func_id helper);
  void jump(Label to);
  void jump_if(Reg left, If condition, Operand right, Label to);
  void leave(int result);

  /// Leaves out what cannot be reached, which the verifier would refuse. Throws past the limit.
  [[nodiscard]] Code finish() const;

 private:
  struct Step {
    bpf_insn instruction{};
    std::optional<Label> target;
  };

  void add(int code, Reg to, Reg from, std::int32_t offset, std::int32_t number);
  void add_with(int code, Reg to, Operand from);
  void add_wide(Reg to, int kind, std::uint64_t word);
  [[nodiscard]] std::vector<bool> reachable() const;

  std::vector<Step> steps_;
  std::vector<std::size_t> places_;  // Of each label.
};

}  // namespace bpf
