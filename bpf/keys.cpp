#include "bpf/keys.h"

namespace bpf {
namespace {

// The marks after those of the columns.
constexpr std::size_t kNoSum = KeyLayout::kMaxColumns;
constexpr std::size_t kNoRange = kNoSum + 1;
constexpr std::size_t kNegativeRange = kNoSum + 2;

void mark(Frame& frame, std::size_t bit) {
  frame.load(r1, Frame::key(KeyLayout::kMarksOffset), 4);
  frame.compute(Op::bit_or, r1, std::int64_t{1} << bit);
  frame.store(Frame::key(KeyLayout::kMarksOffset), r1, 4);
}

/// Writes `code`, which gets a label to jump to in order to set the mark.
template <typename Writer>
void marking_faults(Frame& frame, std::size_t bit, const Writer& code) {
  const Label fault = frame.label();
  const Label done = frame.label();
  code(fault);
  frame.jump(done);
  frame.place(fault);
  mark(frame, bit);
  frame.place(done);
}

/// All of the bytes, and their number if that can vary.
void copy_bytes(Frame& frame, const trace::format::Field* field, KeyLayout::Part part,
                Label too_long) {
  if (field == nullptr) return frame.copy(Frame::key(part.offset), {r3}, sizeof Header::comm);
  // A list of strings holds only their places.
  if (field->is_list && field->kind == trace::format::Value::Kind::text)
    return frame.jump(too_long);
  if (field->storage != trace::format::Field::Storage::fixed) {
    frame.jump_if(r2, If::above, part.size - 2, too_long);
    frame.store(Frame::key(part.offset + part.size - 2), r2, 2);
  }
  frame.point(r1, Frame::key(part.offset));
  frame.call(BPF_FUNC_probe_read_kernel);
}

/// An address decides a symbol, and in a program the process does too.
void copy_place(Frame& frame, KeyLayout::Part part) {
  const Label is_in_kernel = frame.label();
  frame.load(r0, frame.header(offsetof(Header, ip)));
  frame.store(Frame::key(part.offset), r0);
  frame.jump_if(r0, If::less, 0, is_in_kernel);
  frame.load(r0, frame.header(offsetof(Header, pid)), 4);
  frame.store(Frame::key(part.offset + 8), r0);
  frame.place(is_in_kernel);
}

void write_column(Frame& frame, Columns& columns, const trace::model::Column& column,
                  KeyLayout::Part part, Label fault, Label too_long) {
  const Columns::Form form = columns.form(column);
  if (form == Columns::Form::bytes) {
    columns.find_bytes(column, fault);
    copy_bytes(frame, column.field(columns.type()), part, too_long);
  } else if (form != Columns::Form::name) {
    columns.read_number(column, fault);
    frame.store(Frame::key(part.offset), r0);
  } else if (column.builtin() == trace::model::Column::Builtin::cgroup) {
    frame.copy(Frame::key(part.offset), frame.header(offsetof(Header, cgroup)),
               sizeof Header::cgroup);
  } else if (column.builtin() != trace::model::Column::Builtin::event) {
    copy_place(frame, part);
  }
}

/// Ranges that double are symmetrical about 0. Equal ones are about -1/2.
void write_range(Frame& frame, Columns& columns, const Counting& counting, Label fault) {
  columns.read_number(*counting.distribution, fault);
  if (columns.is_signed(*counting.distribution)) {
    const Label is_positive = frame.label();
    frame.jump_if(r0, If::greater_equal, 0, is_positive);
    mark(frame, kNegativeRange);
    frame.negate(r0);
    if (counting.step != 0) frame.compute(Op::sub, r0, 1);
    frame.place(is_positive);
  }
  if (counting.step == 0) {
    write_bit_width(frame);
  } else {
    frame.move_word(r1, counting.step);
    frame.compute(Op::div, r0, r1);
  }
  frame.store(Frame::key(*frame.memory().key.range), r0);
}

/// A map of stacks would drop those that share a bucket. Two stacks share 64 bits of hash in one
/// of 10^11 runs that have as many as the table holds.
void hash_stack(Frame& frame, int flags) {
  constexpr int kMaxStackBytes = 127 * 8;  // The kernel's default depth.
  const Address buffer = frame.scratch();
  const Label next = frame.label();
  const Label done = frame.label();
  frame.move(r1, kContext);
  frame.point(r2, buffer);
  frame.move(r3, kMaxStackBytes);
  frame.move(r4, flags);
  frame.call(BPF_FUNC_get_stack);
  frame.move(r5, r0);
  frame.move(r4, 0);
  frame.place(next);
  frame.jump_if(r4, If::greater_equal, r5, done);
  frame.jump_if(r4, If::at_least, kMaxStackBytes, done);
  frame.point(r0, buffer);
  frame.compute(Op::add, r0, r4);
  frame.load(r0, {r0});
  add_to_stack_hash(frame);
  frame.compute(Op::add, r4, 8);
  frame.jump(next);
  frame.place(done);
}

}  // namespace

void add_to_stack_hash(Frame& frame) {
  const Address hash = Frame::key(*frame.memory().key.stack);
  frame.load(r1, hash);
  frame.compute(Op::bit_xor, r0, r1);
  frame.move_word(r1, kGoldenRatio);
  for (int round = 0; round < 2; ++round) {
    frame.compute(Op::mul, r0, r1);
    frame.move(r2, r0);
    frame.compute(Op::shr, r2, 32);
    frame.compute(Op::bit_xor, r0, r2);
  }
  frame.store(hash, r0);
}

/// A binary search. In each step, the sign of a negated number says whether that number is 0.
void write_bit_width(Assembler& code) {
  code.move(r2, 0);
  for (int power = 5; power >= 0; --power) {
    code.move(r1, r0);
    code.compute(Op::shr, r1, 1 << power);
    code.negate(r1);
    code.compute(Op::shr, r1, 63);
    code.compute(Op::shl, r1, power);
    code.compute(Op::shr, r0, r1);
    code.compute(Op::add, r2, r1);
  }
  code.compute(Op::add, r0, r2);
}

void write_counting_key(Frame& frame, Columns& columns, const Counting& counting, Label too_long) {
  const KeyLayout& layout = frame.memory().key;
  frame.load(r0, Frame::kTag);
  frame.store(Frame::key(), r0, 4);
  for (std::size_t index = 0; index < counting.keys.size(); ++index) {
    marking_faults(frame, index, [&](Label fault) {
      write_column(frame, columns, counting.keys[index], layout.columns[index], fault, too_long);
    });
  }
  if (counting.sum)
    marking_faults(frame, kNoSum, [&](Label fault) { columns.read_number(*counting.sum, fault); });
  if (counting.distribution) {
    marking_faults(frame, kNoRange,
                   [&](Label fault) { write_range(frame, columns, counting, fault); });
  }
  if (counting.by_kernel_stack) hash_stack(frame, 0);
  if (counting.by_user_stack) {
    hash_stack(frame, BPF_F_USER_STACK);
    // The same addresses mean other functions in another process.
    frame.call(BPF_FUNC_get_current_pid_tgid);
    frame.compute(Op::shr, r0, 32);
    add_to_stack_hash(frame);
  }
}

void write_span_key(Frame& frame, Columns& columns, const std::vector<trace::model::Column>& key,
                    Label fault) {
  for (std::size_t index = 0; index < key.size(); ++index) {
    columns.read_number(key[index], fault);
    frame.store(Frame::key(frame.memory().key.columns[index].offset), r0);
    if (!columns.is_signed(key[index])) continue;
    const Label is_positive = frame.label();
    frame.jump_if(r0, If::greater_equal, 0, is_positive);
    mark(frame, index);
    frame.place(is_positive);
  }
}

}  // namespace bpf
