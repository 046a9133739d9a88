#include "bpf/wide.h"

namespace bpf {
namespace {

using Operation = trace::model::Test::Kind;

constexpr Reg kIsNegative = r4;

void add_wide(Assembler& code) {
  const Label no_carry = code.label();
  code.compute(Op::add, r0, r2);
  code.compute(Op::add, r1, r3);
  code.jump_if(r0, If::at_least, r2, no_carry);
  code.compute(Op::add, r1, 1);
  code.place(no_carry);
}

void negate_wide(Assembler& code, Reg low, Reg high) {
  const Label no_borrow = code.label();
  code.negate(high);
  code.negate(low);
  code.jump_if(low, If::equal, 0, no_borrow);
  code.compute(Op::sub, high, 1);
  code.place(no_borrow);
}

/// Leaves the magnitude in `low`, and 0 in `high`. A negative number flips kIsNegative if
/// `sign_counts`.
void take_magnitude(Assembler& code, Reg low, Reg high, bool sign_counts, Label open) {
  const Label done = code.label();
  code.jump_if(high, If::equal, 0, done);
  code.jump_if(high, If::not_equal, -1, open);
  code.jump_if(low, If::equal, 0, open);
  code.negate(low);
  code.move(high, 0);
  if (sign_counts) code.compute(Op::bit_xor, kIsNegative, 1);
  code.place(done);
}

/// r0 times r2, of which one has at most 32 bits. Products thus have at most 96, so that no sum of
/// them in a condition can overflow.
void multiply_magnitudes(Assembler& code, Label open) {
  const Label is_ordered = code.label();
  code.jump_if(r2, If::at_most, r0, is_ordered);
  code.move(r5, r0);
  code.move(r0, r2);
  code.move(r2, r5);
  code.place(is_ordered);
  code.move(r5, r2);
  code.compute(Op::shr, r5, 32);
  code.jump_if(r5, If::not_equal, 0, open);

  code.move(r3, r0);
  code.compute(Op::shr, r3, 32);
  code.compute(Op::mul, r3, r2);  // The high half's product.
  code.extend(r0, 4, false);
  code.compute(Op::mul, r0, r2);
  code.move(r2, r3);
  code.compute(Op::shl, r2, 32);
  code.compute(Op::shr, r3, 32);
  add_wide(code);
}

void calculate_by_magnitudes(Assembler& code, Operation kind, Label unknown, Label open) {
  if (kind != Operation::multiply) {
    code.move(r5, r2);
    code.compute(Op::bit_or, r5, r3);
    code.jump_if(r5, If::equal, 0, unknown);
  }
  code.move(kIsNegative, 0);
  take_magnitude(code, r0, r1, true, open);
  take_magnitude(code, r2, r3, kind != Operation::remainder, open);
  if (kind == Operation::multiply) {
    multiply_magnitudes(code, open);
  } else {
    code.compute(kind == Operation::divide ? Op::div : Op::mod, r0, r2);
  }
  const Label done = code.label();
  code.jump_if(kIsNegative, If::equal, 0, done);
  negate_wide(code, r0, r1);
  code.place(done);
}

void shift_wide(Assembler& code, Operation kind, Label unknown, Label open) {
  code.jump_if(r3, If::not_equal, 0, unknown);
  code.jump_if(r2, If::above, 64, unknown);
  code.jump_if(r2, If::above, 63, open);
  if (kind == Operation::shift_left) {
    code.move(r5, r2);
    code.move(r2, 1);
    code.compute(Op::shl, r2, r5);
    return calculate_by_magnitudes(code, Operation::multiply, unknown, open);
  }
  const Label done = code.label();
  code.jump_if(r2, If::equal, 0, done);
  code.move(r3, 64);
  code.compute(Op::sub, r3, r2);
  code.move(r5, r1);
  code.compute(Op::shl, r5, r3);
  code.compute(Op::shr, r0, r2);
  code.compute(Op::bit_or, r0, r5);
  code.compute(Op::sar, r1, r2);
  code.place(done);
}

void combine_bits(Assembler& code, Op op) {
  code.compute(op, r0, r2);
  code.compute(op, r1, r3);
}

}  // namespace

void calculate_wide(Assembler& code, Operation kind, Label unknown, Label open) {
  switch (kind) {
    case Operation::bit_or:
      return combine_bits(code, Op::bit_or);
    case Operation::bit_xor:
      return combine_bits(code, Op::bit_xor);
    case Operation::bit_and:
      return combine_bits(code, Op::bit_and);
    case Operation::subtract:
      negate_wide(code, r2, r3);
      return add_wide(code);
    case Operation::add:
      return add_wide(code);
    case Operation::shift_left:
    case Operation::shift_right:
      return shift_wide(code, kind, unknown, open);
    default:
      return calculate_by_magnitudes(code, kind, unknown, open);
  }
}

void compare_wide(Assembler& code, Operation comparison, Label yes, Label no) {
  // Three of the six are the others with their outcomes exchanged.
  if (comparison == Operation::not_equal || comparison == Operation::greater ||
      comparison == Operation::greater_equal) {
    return compare_wide(code, trace::model::opposite(comparison), no, yes);
  }
  if (comparison == Operation::equal) {
    code.jump_if(r1, If::not_equal, r3, no);
    code.jump_if(r0, If::equal, r2, yes);
  } else {
    code.jump_if(r1, If::less, r3, yes);
    code.jump_if(r1, If::greater, r3, no);
    code.jump_if(r0, comparison == Operation::less ? If::below : If::at_most, r2, yes);
  }
  code.jump(no);
}

}  // namespace bpf
