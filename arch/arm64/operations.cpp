#include "arch/arm64/operations.h"

#include <array>
#include <bit>

// Instructions are read from their bits, by the classes of the architecture's encoding index.
// Capstone 4 lacks the atomic ones, and shows the others under their many aliases.
namespace arch::arm64 {
namespace {

using Kind = Effect::Kind;

constexpr unsigned kZeroOrStack = 31;  // Which of the two it is depends on the instruction.

/// The last two, "always" and "never", are not used.
constexpr std::array<Condition, 16> kConditions = {
    Condition::equal,    Condition::not_equal,    Condition::not_below, Condition::below,
    Condition::negative, Condition::not_negative, Condition::overflow,  Condition::no_overflow,
    Condition::above,    Condition::not_above,    Condition::not_less,  Condition::less,
    Condition::greater,  Condition::not_greater};

/// The immediate of a logical instruction: a run of ones, rotated within an element that repeats.
std::uint64_t bit_pattern(unsigned is_wide, unsigned rotation, unsigned ones) {
  const unsigned element = std::bit_floor(is_wide << 6 | (~ones & 0x3f));
  if (element < 2) return 0;
  const std::uint64_t run = ~std::uint64_t{0} >> (63 - (ones & (element - 1)));
  std::uint64_t pattern = 0;
  for (unsigned at = 0; at < 64; at += element) pattern |= run << at;
  return std::rotr(pattern, static_cast<int>(rotation));
}

class OperationReader {
 public:
  OperationReader(std::uint32_t word, Operation& operation) : word_(word), operation_(operation) {}

  void read();

 private:
  [[nodiscard]] unsigned field(unsigned low, unsigned count) const {
    return word_ >> low & ((1U << count) - 1);
  }
  [[nodiscard]] bool bit(unsigned number) const { return field(number, 1) != 0; }
  [[nodiscard]] std::int64_t signed_field(unsigned low, unsigned count) const {
    return static_cast<std::int32_t>(word_ << (32 - low - count)) >> (32 - count);
  }
  [[nodiscard]] bool matches(std::uint32_t mask, std::uint32_t bits) const {
    return (word_ & mask) == bits;
  }
  [[nodiscard]] unsigned size() const { return bit(31) ? 8 : 4; }
  /// The register whose number starts at the bit `low`, where 31 is the stack pointer.
  [[nodiscard]] Operand or_stack(unsigned low) const {
    return Operand::of_register(field(low, 5), size());
  }
  /// The same where 31 reads as zero and takes no value.
  [[nodiscard]] Operand or_zero(unsigned low, unsigned bytes) const {
    return field(low, 5) == kZeroOrStack ? Operand::of_number(0, bytes)
                                         : Operand::of_register(field(low, 5), bytes);
  }
  [[nodiscard]] Operand or_zero(unsigned low) const { return or_zero(low, size()); }
  [[nodiscard]] Operand scratch() const { return Operand::of_register(kScratchRegister, size()); }

  void note_read(const Operand& operand);
  void add(Kind kind, const Operand& to, const Operand& left = {}, const Operand& right = {});
  void add_unknown(unsigned inputs);
  void add_sum(const Operand& to, const Operand& left, Operand right);
  void add_logic(const Operand& to, const Operand& right);
  void read_immediate_data();
  void read_register_data();
  void read_select();
  void read_branch();
  void read_vector_data();
  void add_transfer(unsigned low, const Operand& memory, bool is_load, unsigned extends_to);
  void move_base(std::int64_t distance);
  void read_pair();
  void read_single();
  void read_ordered();
  void read_atomic();

  // Where registers' numbers start.
  static constexpr unsigned kTarget = 0;
  static constexpr unsigned kFirst = 5;
  static constexpr unsigned kPaired = 10;
  static constexpr unsigned kSecond = 16;

  std::uint32_t word_;
  Operation& operation_;
};

void OperationReader::note_read(const Operand& operand) {
  if (operand.base && operand.base != kScratchRegister) operation_.read.push_back(*operand.base);
}

void OperationReader::add(Kind kind, const Operand& to, const Operand& left, const Operand& right) {
  const bool sets_flags = kind == Kind::compare || kind == Kind::test || kind == Kind::compare_if;
  if (to.kind == Operand::Kind::immediate && !sets_flags) return;
  operation_.writes_flags = operation_.writes_flags || sets_flags;
  note_read(left);
  note_read(right);
  if (to.kind == Operand::Kind::memory) note_read(to);
  if (to.kind == Operand::Kind::in_register && to.base != kScratchRegister)
    operation_.written.push_back(*to.base);
  operation_.effects.push_back({kind, to, left, right});
}

void OperationReader::add_unknown(unsigned inputs) {
  if (inputs >= 1) note_read(or_zero(kFirst));
  if (inputs >= 2) note_read(or_zero(kSecond));
  add(Kind::unknown, or_zero(kTarget));
}

/// add, sub, and their forms that set the flags.
void OperationReader::add_sum(const Operand& to, const Operand& left, Operand right) {
  const bool subtracts = bit(30);
  if (bit(29)) {
    operation_.writes_flags = true;
    // "cmn x, #n" sets the flags as "cmp x, #-n" would.
    if (subtracts) {
      add(Kind::compare, {}, left, right);
    } else if (right.kind == Operand::Kind::immediate && right.value != 0) {
      add(Kind::compare, {}, left, Operand::of_number(-right.value, size()));
    } else {
      note_read(left);
    }
  }
  if (subtracts && left.kind == Operand::Kind::immediate) return add(Kind::negate, to, right);
  add(subtracts ? Kind::subtract : Kind::add, to, left, right);
}

/// and, orr, eor and ands.
void OperationReader::add_logic(const Operand& to, const Operand& right) {
  constexpr std::array kKinds = {Kind::bit_and, Kind::bit_or, Kind::bit_xor, Kind::bit_and};
  const Kind kind = kKinds.at(field(29, 2));
  const Operand left = or_zero(kFirst);
  if (field(29, 2) == 3) add(Kind::test, {}, left, right);
  if (kind == Kind::bit_or && left.kind == Operand::Kind::immediate)
    return add(Kind::move, to, right);
  add(kind, to, left, right);
}

void OperationReader::read_immediate_data() {
  const auto number = [&](std::uint64_t bits) {
    return Operand::of_number(static_cast<std::int64_t>(bits), size());
  };
  if (matches(0x1f000000, 0x10000000))  // adr, adrp
    return add(Kind::address, or_zero(kTarget, 8), {Operand::Kind::memory});
  if (matches(0x1f800000, 0x11000000)) {
    return add_sum(bit(29) ? or_zero(kTarget) : or_stack(kTarget), or_stack(kFirst),
                   number(field(10, 12) << (bit(22) ? 12 : 0)));
  }
  if (matches(0x1f800000, 0x12000000)) {
    return add_logic(field(29, 2) == 3 ? or_zero(kTarget) : or_stack(kTarget),
                     number(bit_pattern(field(22, 1), field(16, 6), field(10, 6))));
  }
  if (matches(0x1f800000, 0x12800000)) {  // movn, movz, movk
    const unsigned shift = 16 * field(21, 2);
    const std::uint64_t part = std::uint64_t{field(5, 16)} << shift;
    const Operand to = or_zero(kTarget);
    if (field(29, 2) != 3) return add(Kind::move, to, number(bit(30) ? part : ~part));
    add(Kind::bit_and, to, to, number(~(std::uint64_t{0xffff} << shift)));
    return add(Kind::bit_or, to, to, number(part));
  }
  // sxtb, sxth, sxtw, uxtb and uxth are moves of a bit field that starts at 0.
  const unsigned width = field(10, 6) + 1;
  const bool extends =
      matches(0x3fbf0000, 0x13000000) && (width == 8 || width == 16 || width == 32);
  if (!extends) return add_unknown(1);
  add(bit(30) ? Kind::move : Kind::sign_extend, or_zero(kTarget), or_zero(kFirst, width / 8));
}

/// csel, and csinc, csinv and csneg, which change their second operand.
void OperationReader::read_select() {
  Operand other = or_zero(kSecond);
  const bool is_plain = !bit(30) && !bit(10);
  if (other.kind == Operand::Kind::immediate && field(kFirst, 5) == kZeroOrStack)
    return add(Kind::from_flags, or_zero(kTarget));  // cset, csetm
  if (!is_plain) {
    if (!bit(30)) add(Kind::add, scratch(), other, Operand::of_number(1));
    if (bit(30) && !bit(10)) add(Kind::bit_xor, scratch(), other, Operand::of_number(-1));
    if (bit(30) && bit(10)) add(Kind::negate, scratch(), other);
    other = scratch();
  }
  operation_.condition = kConditions.at(field(12, 4));
  add(Kind::select, or_zero(kTarget), or_zero(kFirst), other);
}

void OperationReader::read_register_data() {
  // An operand that is shifted, extended or inverted is not followed.
  const auto second_if = [&](bool is_plain) {
    if (!is_plain) note_read(or_zero(kSecond));
    return is_plain ? or_zero(kSecond) : Operand();
  };
  if (matches(0x1f000000, 0x0a000000))
    return add_logic(or_zero(kTarget), second_if(!bit(21) && field(10, 6) == 0));
  if (matches(0x1f200000, 0x0b000000))
    return add_sum(or_zero(kTarget), or_zero(kFirst), second_if(field(10, 6) == 0));
  if (matches(0x1f200000, 0x0b200000))
    return add_sum(bit(29) ? or_zero(kTarget) : or_stack(kTarget), or_stack(kFirst),
                   second_if(false));
  if (matches(0x1fe00000, 0x1a000000)) {  // adc, sbc
    operation_.writes_flags = bit(29);
    return add(Kind::from_flags, or_zero(kTarget));
  }
  if (matches(0x1fe00000, 0x1a400000)) {  // ccmp, ccmn
    const std::int64_t small = field(16, 5);
    const Operand right =
        bit(11) ? Operand::of_number(bit(30) ? small : -small) : second_if(bit(30));
    add(Kind::compare_if, Operand::of_number(flags_from_nzcv(field(0, 4)).bits), or_zero(kFirst),
        right);
    operation_.effects.back().condition = kConditions.at(field(12, 4));
    return;
  }
  if (matches(0x1fe00000, 0x1a800000)) return read_select();
  add_unknown(2);
}

void OperationReader::read_branch() {
  if (operation_.flow == Flow::call || operation_.flow == Flow::jump ||
      operation_.flow == Flow::branch) {
    const bool is_indirect = matches(0xfe000000, 0xd6000000);
    operation_.destination = is_indirect ? or_zero(kFirst, 8) : Operand::of_number(0);
  }
  if (matches(0xff000000, 0x54000000) && operation_.flow == Flow::branch)
    operation_.condition = kConditions.at(field(0, 4));
  if (matches(0x7c000000, 0x34000000)) {  // cbz, cbnz, tbz, tbnz
    const Operand tested = or_zero(kTarget);
    const std::uint64_t one_bit = std::uint64_t{1} << (field(31, 1) << 5 | field(19, 5));
    const Operand mask = bit(25) ? Operand::of_number(static_cast<std::int64_t>(one_bit)) : tested;
    operation_.own_test = Effect{Kind::test, {}, tested, mask};
    operation_.condition = bit(24) ? Condition::not_equal : Condition::equal;
    note_read(tested);
  }
  if (matches(0xffe00000, 0xd5200000)) add_unknown(0);  // mrs
  operation_.is_nop = word_ == 0xd503201f;
}

/// Only what reaches the general registers or the flags matters.
void OperationReader::read_vector_data() {
  const unsigned conversion = field(16, 3);
  const bool is_from_general = conversion == 2 || conversion == 3 || conversion == 7;
  const bool converts = matches(0x5f20fc00, 0x1e200000) && !is_from_general;
  if (converts || matches(0xbfe0ec00, 0x0e002c00)) add_unknown(0);
  operation_.writes_flags = matches(0x5f203c00, 0x1e202000) || matches(0x5f200c00, 0x1e200400);
}

/// `extends_to` is the size of the register if the load is signed, and otherwise 0.
void OperationReader::add_transfer(unsigned low, const Operand& memory, bool is_load,
                                   unsigned extends_to) {
  if (bit(26)) {  // A vector register.
    if (!is_load) add(Kind::unknown, memory);
  } else if (!is_load) {
    add(Kind::move, memory, or_zero(low, memory.size));
  } else if (extends_to != 0) {
    add(Kind::sign_extend, or_zero(low, extends_to), memory);
  } else {
    add(Kind::move, or_zero(low, 8), memory);
  }
}

void OperationReader::move_base(std::int64_t distance) {
  const Operand base = Operand::of_register(field(kFirst, 5));
  add(Kind::add, base, base, Operand::of_number(distance));
}

void OperationReader::read_pair() {
  const bool is_load = bit(22);
  const unsigned bytes = bit(26) ? 4U << field(30, 2) : size();
  const unsigned extends_to = field(30, 2) == 1 ? 8 : 0;
  const std::int64_t distance = signed_field(15, 7) * bytes;
  const bool moves_base = bit(23);
  const std::int64_t offset = moves_base && !bit(24) ? 0 : distance;
  // A load may overwrite its own base.
  const bool starts_high = field(kTarget, 5) == field(kFirst, 5);
  for (const bool is_high : {starts_high, !starts_high}) {
    add_transfer(is_high ? kPaired : kTarget,
                 Operand::at(field(kFirst, 5), offset + (is_high ? bytes : 0), bytes), is_load,
                 extends_to);
  }
  if (moves_base) move_base(distance);
}

void OperationReader::read_single() {
  const unsigned mode = field(22, 2);
  const unsigned bytes = bit(26) && mode >= 2 ? 16 : 1U << field(30, 2);
  if (!bit(26) && bytes == 8 && mode >= 2) return;  // A prefetch.
  Operand memory = Operand::at(field(kFirst, 5), 0, bytes);
  const bool moves_base = !bit(24) && !bit(21) && bit(10);
  if (bit(24)) {
    memory.value = std::int64_t{field(10, 12)} * bytes;
  } else if (bit(21)) {
    memory.is_indexed = true;
    note_read(or_zero(kSecond));
  } else if (!moves_base || bit(11)) {
    memory.value = signed_field(12, 9);
  }
  constexpr std::array<unsigned, 4> kExtensions = {0, 0, 8, 4};
  add_transfer(kTarget, memory, bit(26) ? bit(22) : mode != 0, kExtensions.at(mode));
  if (moves_base) move_base(signed_field(12, 9));
}

/// Exclusive and ordered loads and stores, and compare-and-swap. Each is taken to succeed.
void OperationReader::read_ordered() {
  const Operand memory = Operand::at(field(kFirst, 5), 0, 1U << field(30, 2));
  const Operand old = Operand::of_register(kScratchRegister);
  const bool is_exclusive = !bit(23);
  if (!is_exclusive && bit(21)) {
    add(Kind::move, old, memory);
    add_transfer(kTarget, memory, false, 0);
    return add(Kind::move, or_zero(kSecond, 8), old);
  }
  add_transfer(kTarget, memory, bit(22), 0);
  if (bit(21) && bit(22)) add(Kind::unknown, or_zero(kPaired, 8));
  if (is_exclusive && !bit(22)) add(Kind::unknown, or_zero(kSecond, 8));
}

/// swp, and ldadd and its like, which give the old value.
void OperationReader::read_atomic() {
  const Operand memory = Operand::at(field(kFirst, 5), 0, 1U << field(30, 2));
  const Operand old = Operand::of_register(kScratchRegister);
  constexpr unsigned kSwap = 8;
  add(Kind::move, old, memory);
  if (field(12, 4) == kSwap) add_transfer(kSecond, memory, false, 0);
  if (field(12, 4) < kSwap) add(Kind::unknown, memory);
  add(Kind::move, or_zero(kTarget, 8), old);
}

void OperationReader::read() {
  if (matches(0x1c000000, 0x10000000)) return read_immediate_data();
  if (matches(0x1c000000, 0x14000000)) return read_branch();
  if (matches(0x0e000000, 0x0a000000)) return read_register_data();
  if (matches(0x0e000000, 0x0e000000)) return read_vector_data();
  if (matches(0x3a000000, 0x28000000)) return read_pair();
  if (matches(0x3f200c00, 0x38200000)) return read_atomic();
  if (matches(0x3a000000, 0x38000000)) return read_single();
  if (matches(0x3f000000, 0x08000000)) return read_ordered();
  if (matches(0x3f000000, 0x18000000)) add_unknown(0);  // A load of a literal.
}

}  // namespace

void describe_operation(std::uint32_t word, Operation& operation) {
  OperationReader(word, operation).read();
}

Flags flags_from_nzcv(unsigned nzcv) {
  Flags flags;
  if ((nzcv & 8) != 0) flags.bits |= Flags::kSign;
  if ((nzcv & 4) != 0) flags.bits |= Flags::kZero;
  if ((nzcv & 2) == 0) flags.bits |= Flags::kBorrow;  // A subtraction that borrows clears C.
  if ((nzcv & 1) != 0) flags.bits |= Flags::kOverflow;
  return flags;
}

}  // namespace arch::arm64
