#include "bpf/summaries.h"

#include <cerrno>

#include "bpf/keys.h"
#include "trace/summary/histogram.h"

namespace bpf {
namespace {

Address cpu_state(std::size_t offset) {
  return Address{kCpu} + offset;
}

/// Raises the word at `place` to r2. Changes r1.
void raise(Frame& frame, Address place) {
  const Label is_higher = frame.label();
  frame.load(r1, place);
  frame.jump_if(r1, If::at_least, r2, is_higher);
  frame.store(place, r2);
  frame.place(is_higher);
}

}  // namespace

void count_by_type(Frame& frame, Label counted) {
  const Label is_first = frame.label();
  frame.load(r0, Address{kCounts} + offsetof(Counts, has_exemplar));
  frame.jump_if(r0, If::equal, 0, is_first);
  frame.count(offsetof(Counts, sums) + offsetof(Sums, count));
  frame.jump(counted);
  frame.place(is_first);
}

void count_by_key(Frame& frame, Columns& columns, const Counting& counting, Label send) {
  const Label is_first = frame.label();
  const Label counted = frame.label();
  write_counting_key(frame, columns, counting, send);
  if (frame.memory().key.is_type_alone) {
    count_by_type(frame, counted);
  } else {
    frame.look_up(frame.memory().table, Frame::key(), is_first);
    frame.move(r5, r0);
    frame.move(r1, 1);
    frame.add_atomically(Address{r5} + offsetof(Sums, count), r1);
    if (counting.sum) {
      columns.read_number(*counting.sum, counted);
      frame.move(r1, r0);
      frame.extend(r1, 4, false);
      frame.add_atomically(Address{r5} + offsetof(Sums, low), r1);
      frame.compute(columns.is_signed(*counting.sum) ? Op::sar : Op::shr, r0, 32);
      frame.add_atomically(Address{r5} + offsetof(Sums, high), r0);
    }
    frame.jump(counted);
  }
  frame.place(is_first);
  frame.load(r0, frame.control(offsetof(Control, is_table_full)));
  frame.jump_if(r0, If::not_equal, 0, send);
  frame.set_flag(Header::kIsExemplar);
  frame.jump(send);
  frame.place(counted);
}

void note_exemplar(Frame& frame) {
  const Label is_exemplar = frame.label();
  const Label done = frame.label();
  frame.jump_if_flag(Header::kIsExemplar, is_exemplar);
  frame.jump(done);
  frame.place(is_exemplar);
  if (frame.memory().key.is_type_alone) {
    frame.store(Address{kCounts} + offsetof(Counts, has_exemplar), 1);
  } else {
    static_assert(Frame::kBuffer.offset + int{sizeof(Sums)} == Frame::kWorkspace.offset);
    frame.clear(Frame::kBuffer, sizeof(Sums));
    frame.update(frame.memory().table, Frame::key(), Frame::kBuffer, BPF_NOEXIST);
    frame.jump_if(r0, If::not_equal, -E2BIG, done);
    frame.store(frame.control(offsetof(Control, is_table_full)), 1);
  }
  frame.place(done);
}

/// The least and the greatest durations are always sent, so bins need not know them exactly.
void count_duration(Frame& frame, Label send) {
  constexpr int kPrecision = trace::summary::Percentiles::kPrecision;
  constexpr Reg kDuration = r5;
  const Label has_duration = frame.label();
  const Label is_extreme = frame.label();
  const Label is_ordinary = frame.label();
  frame.jump_if_flag(Header::kHasDuration, has_duration);
  frame.jump(send);
  frame.place(has_duration);
  frame.load(kDuration, frame.header(offsetof(Header, duration)));
  frame.load(r0, cpu_state(offsetof(CpuState, fastest)));
  frame.compute(Op::bit_xor, r0, -1);
  frame.jump_if(kDuration, If::below, r0, is_extreme);
  frame.load(r0, cpu_state(offsetof(CpuState, floor)));
  frame.jump_if(kDuration, If::at_most, r0, is_ordinary);
  frame.load(r0, frame.control(offsetof(Control, floor)));
  frame.jump_if(kDuration, If::at_most, r0, is_ordinary);
  frame.place(is_extreme);
  frame.set_flag(Header::kIsExtreme);
  frame.jump(send);

  frame.place(is_ordinary);
  frame.move(r0, kDuration);
  frame.compute(Op::shr, r0, kPrecision + 1);
  write_bit_width(frame);
  frame.move(r1, kDuration);
  frame.compute(Op::shr, r1, r0);
  frame.compute(Op::shl, r0, kPrecision);
  frame.compute(Op::add, r0, r1);
  frame.jump_if(r0, If::at_least, frame.memory().bins(0).size(), send);
  frame.compute(Op::shl, r0, 3);
  frame.point(r2, cpu_state(frame.memory().bins_offset));
  frame.compute(Op::add, r2, r0);
  frame.move(r1, 1);
  frame.add_atomically({r2}, r1);
  frame.add_atomically(cpu_state(offsetof(CpuState, duration_sum)), kDuration);
}

/// Once `slowest` durations above the floor have been sent, the least of them is the new floor.
void note_extreme(Frame& frame, std::size_t slowest) {
  const Label is_extreme = frame.label();
  const Label done = frame.label();
  const Address floor = cpu_state(offsetof(CpuState, floor));
  const Address batch_size = cpu_state(offsetof(CpuState, batch_size));
  const Address batch_least = cpu_state(offsetof(CpuState, batch_least));
  frame.jump_if_flag(Header::kIsExtreme, is_extreme);
  frame.jump(done);
  frame.place(is_extreme);
  frame.load(r0, frame.header(offsetof(Header, duration)));
  frame.move(r2, r0);
  frame.compute(Op::bit_xor, r2, -1);
  raise(frame, cpu_state(offsetof(CpuState, fastest)));
  frame.load(r1, floor);
  frame.jump_if(r0, If::at_most, r1, done);
  raise(frame, batch_least);
  frame.load(r0, batch_size);
  frame.compute(Op::add, r0, 1);
  frame.store(batch_size, r0);
  frame.jump_if(r0, If::below, std::max<std::size_t>(slowest, 1), done);
  frame.load(r0, batch_least);
  frame.jump_if(r0, If::equal, 0, done);  // A program that preempted this one has ended the batch.
  frame.compute(Op::bit_xor, r0, -1);
  frame.store(floor, r0);
  frame.store(batch_size, 0);
  frame.store(batch_least, 0);
  frame.place(done);
}

}  // namespace bpf
