#include "bpf/words.h"

namespace bpf {

using probe::Expr;
using schema::Operator;

/// The two have no address in common, and the kernel's are the negative ones.
void Words::read(bpf_func_id from_kernel, bpf_func_id from_user) {
  if (space_ == Space::only_kernel) return frame_.call(from_kernel);
  if (space_ != Space::kernel) return frame_.call(from_user);
  const Label is_user = frame_.label();
  const Label done = frame_.label();
  frame_.jump_if(r3, If::greater_equal, 0, is_user);
  frame_.call(from_kernel);
  frame_.jump(done);
  frame_.place(is_user);
  frame_.call(from_user);
  frame_.place(done);
}

void Words::read_bytes() {
  read(BPF_FUNC_probe_read_kernel,
       space_ == Space::user_paged ? BPF_FUNC_copy_from_user : BPF_FUNC_probe_read_user);
}

void Words::read_text() {
  read(BPF_FUNC_probe_read_kernel_str, BPF_FUNC_probe_read_user_str);
}

void Words::load(const Expr& word, Label fault) {
  evaluate(word.operands[0], fault);
  frame_.move(r3, r0);
  frame_.store(Frame::kBuffer, 0);
  frame_.point(r1, Frame::kBuffer);
  frame_.move(r2, word.size);
  read_bytes();
  frame_.jump_if(r0, If::not_equal, 0, fault);
  frame_.load(r0, Frame::kBuffer);
  // Newer verifiers take the whole of a word to be unknown once a part of it is.
  frame_.extend(r0, word.size, false);
}

void Words::select(const Expr& word, Label fault) {
  const Label otherwise = frame_.label();
  const Label done = frame_.label();
  evaluate(word.operands[0], fault);
  frame_.jump_if(r0, If::equal, 0, otherwise);
  evaluate(word.operands[1], fault);
  frame_.jump(done);
  frame_.place(otherwise);
  evaluate(word.operands[2], fault);
  frame_.place(done);
}

void Words::evaluate(const Expr& word, Label fault) {
  switch (word.kind) {
    case Expr::Kind::constant:
      return frame_.move_word(r0, word.number);
    case Expr::Kind::load:
      return load(word, fault);
    case Expr::Kind::task:
      return frame_.call(BPF_FUNC_get_current_task);
    case Expr::Kind::cpu:
      return frame_.call(BPF_FUNC_get_smp_processor_id);
    case Expr::Kind::select:
      return select(word, fault);
    case Expr::Kind::bits:
      evaluate(word.operands[0], fault);
      if (word.number + word.size < 64) frame_.compute(Op::shl, r0, 64 - word.number - word.size);
      return frame_.compute(Op::shr, r0,
                            word.number + word.size < 64 ? 64 - word.size : word.number);
    case Expr::Kind::binary:
      break;
    default:
      return leaves_(word, fault);
  }
  evaluate(word.operands[0], fault);
  if (word.operands[1].is_constant()) {
    frame_.move_word(r1, word.operands[1].number);
  } else {
    const Frame::Temporary left(frame_);
    frame_.store(left, r0);
    evaluate(word.operands[1], fault);
    frame_.move(r1, r0);
    frame_.load(r0, left);
  }
  apply(word.op, fault);
}

// The rest compute r0 from r0 and r1, as schema::apply does.

void Words::shift(Op op) {
  const Label is_short = frame_.label();
  frame_.jump_if(r1, If::below, 64, is_short);
  frame_.move(r1, 63);
  if (op != Op::sar) frame_.move(r0, 0);
  frame_.place(is_short);
  frame_.compute(op, r0, r1);
}

void Words::compare(If condition) {
  const Label done = frame_.label();
  frame_.move(r2, r0);
  frame_.move(r0, 1);
  frame_.jump_if(r2, condition, r1, done);
  frame_.move(r0, 0);
  frame_.place(done);
}

/// Older kernels divide only without signs. (x ^ s) - s negates x if s is -1, and keeps it if 0.
void Words::divide_signed() {
  const auto negate_by = [&](Reg word, Reg sign) {
    frame_.compute(Op::bit_xor, word, sign);
    frame_.compute(Op::sub, word, sign);
  };
  for (const auto& [word, sign] : {std::pair(r0, r2), std::pair(r1, r3)}) {
    frame_.move(sign, word);
    frame_.compute(Op::sar, sign, 63);
    negate_by(word, sign);
  }
  frame_.compute(Op::div, r0, r1);
  frame_.compute(Op::bit_xor, r2, r3);
  negate_by(r0, r2);
}

void Words::apply(Operator op, Label fault) {
  if (op == Operator::sdiv || op == Operator::udiv || op == Operator::umod)
    frame_.jump_if(r1, If::equal, 0, fault);
  switch (op) {
    case Operator::add:
      return frame_.compute(Op::add, r0, r1);
    case Operator::sub:
      return frame_.compute(Op::sub, r0, r1);
    case Operator::mul:
      return frame_.compute(Op::mul, r0, r1);
    case Operator::sdiv:
      return divide_signed();
    case Operator::udiv:
      return frame_.compute(Op::div, r0, r1);
    case Operator::umod:
      return frame_.compute(Op::mod, r0, r1);
    case Operator::bit_and:
      return frame_.compute(Op::bit_and, r0, r1);
    case Operator::bit_or:
      return frame_.compute(Op::bit_or, r0, r1);
    case Operator::bit_xor:
      return frame_.compute(Op::bit_xor, r0, r1);
    case Operator::shl:
      return shift(Op::shl);
    case Operator::shr:
      return shift(Op::shr);
    case Operator::sar:
      return shift(Op::sar);
    case Operator::eq:
      return compare(If::equal);
    case Operator::lt:
      return compare(If::less);
    case Operator::swap:
      frame_.negate(r1);
      frame_.compute(Op::add, r1, 8);  // The bytes that are not wanted.
      frame_.jump_if(r1, If::above, 7, fault);
      frame_.compute(Op::shl, r1, 3);
      frame_.swap_bytes(r0);
      return frame_.compute(Op::shr, r0, r1);
  }
}

}  // namespace bpf
