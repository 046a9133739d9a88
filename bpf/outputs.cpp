#include "bpf/outputs.h"

#include <algorithm>

namespace bpf {
namespace {

using probe::Expr;
using probe::Output;
using probe::Shape;

/// Where each of an output's strings starts.
std::vector<Expr> strings_of(const Output& output) {
  if (output.shape.kind == Shape::Kind::string) return {output.source};
  std::vector<Expr> starts;
  for (std::uint64_t index = 0; index < output.shape.length; ++index)
    starts.push_back(probe::load(plus(output.source, 8 * index), 8));
  return starts;
}

class OutputWriter {
 public:
  OutputWriter(Frame& frame, Words& words) : frame_(frame), words_(words) {}

  void write(const Output& output, const Payload::Slot& slot);

 private:
  void point_at_end(Label full);
  void write_known_text(const Expr& text, Label fault);
  void read_string(const Expr& start, Label fault);
  void write_string(const Expr& start, Address locator);

  Frame& frame_;
  Words& words_;
};

/// Points r1 past the payload so far, and leaves its size in r4.
void OutputWriter::point_at_end(Label full) {
  frame_.load(r4, frame_.header(offsetof(Header, size)), 4);
  frame_.jump_if(r4, If::above, frame_.memory().payload_size, full);
  frame_.point(r1, frame_.payload());
  frame_.compute(Op::add, r1, r4);
}

// These two add a string to the payload, and leave its length in r0.

void OutputWriter::write_known_text(const Expr& text, Label fault) {
  point_at_end(fault);
  if (text.kind == Expr::Kind::task_name) {
    frame_.move(r2, sizeof Header::comm);
    frame_.call(BPF_FUNC_get_current_comm);
    return frame_.move(r0, sizeof Header::comm);
  }
  for (std::size_t at = 0; at <= text.text.size(); ++at)
    frame_.store(Address{r1} + at, text.text[at], 1);
  frame_.move(r0, text.text.size() + 1);
}

/// One that fills its room has been cut, and is left without its NUL to show that.
void OutputWriter::read_string(const Expr& start, Label fault) {
  const Label has_room = frame_.label();
  const Label is_whole = frame_.label();
  words_.evaluate(start, fault);
  const Frame::Temporary room(frame_);
  frame_.move(r3, r0);
  point_at_end(fault);
  frame_.move(r2, kStringRoom);
  frame_.jump_if(r4, If::at_most, kRoomyPayload, has_room);
  frame_.move(r2, kLeastStringRoom);
  frame_.place(has_room);
  frame_.store(room, r2);
  words_.read_text();
  frame_.jump_if(r0, If::less, 0, fault);
  // Older kernels give 0 for a program's empty string, though they store its NUL.
  const Label has_length = frame_.label();
  frame_.jump_if(r0, If::not_equal, 0, has_length);
  frame_.move(r0, 1);
  frame_.place(has_length);
  frame_.load(r1, room);
  frame_.jump_if(r0, If::below, r1, is_whole);
  frame_.compute(Op::sub, r0, 1);
  frame_.set_flag(Header::kHasCutText);
  frame_.place(is_whole);
}

/// A locator has the length in its high half and the offset in its low half.
void OutputWriter::write_string(const Expr& start, Address locator) {
  const Label done = frame_.label();
  if (start.is_text()) {
    write_known_text(start, done);
  } else {
    read_string(start, done);
  }
  const Address size = frame_.header(offsetof(Header, size));
  frame_.load(r1, size, 4);
  frame_.move(r2, r0);
  frame_.compute(Op::shl, r2, 16);
  frame_.compute(Op::bit_or, r2, r1);
  frame_.store(locator, r2, 4);
  frame_.compute(Op::add, r1, r0);
  frame_.store(size, r1, 4);
  frame_.place(done);
}

void OutputWriter::write(const Output& output, const Payload::Slot& slot) {
  const Shape& shape = output.shape;
  Address place = frame_.payload(slot.value);
  if (shape.kind == Shape::Kind::string || shape.kind == Shape::Kind::string_array) {
    for (const Expr& start : strings_of(output))
      write_string(start, std::exchange(place, place + 4));
    return;
  }
  const Label done = frame_.label();
  if (shape.kind == Shape::Kind::array) {
    words_.evaluate(output.source, done);
    frame_.move(r3, r0);
    frame_.point(r1, place);
    frame_.move(r2, shape.size * shape.length);
    words_.read_bytes();
    frame_.jump_if(r0, If::not_equal, 0, done);
  } else {
    const Expr swapped =
        binary(schema::Operator::swap, output.source, probe::constant(output.swapped_bytes));
    words_.evaluate(output.swapped_bytes > 1 ? swapped : output.source, done);
    frame_.store(place, r0, shape.size);
  }
  if (slot.guard) frame_.store(frame_.payload(*slot.guard), schema::kFirstGoodPointer, 2);
  frame_.place(done);
}

/// The page after a string's first is brought in only if the string reaches it.
void touch_string(Frame& frame, Words& words, const Expr& start, const Map& scrap) {
  const Label done = frame.label();
  const auto touch = [&](const Expr& address) { words.evaluate(probe::load(address, 1), done); };
  touch(start);
  words.evaluate(start, done);
  frame.move(r3, r0);
  frame.point_into_map(r1, scrap.fd());
  frame.move(r2, kStringRoom);
  words.read_text();
  frame.jump_if(r0, If::greater_equal, 0, done);
  touch(plus(start, kStringRoom - 1));
  frame.place(done);
}

}  // namespace

void write_outputs(Frame& frame, Words& words, const std::vector<Output>& outputs,
                   const std::vector<Payload::Slot>& slots) {
  OutputWriter writer(frame, words);
  for (std::size_t index = 0; index < outputs.size(); ++index)
    writer.write(outputs[index], slots[index]);
}

/// A function has just used the stack near its stack pointer or its frame pointer.
bool may_need_pages(const std::vector<Output>& outputs, unsigned machine) {
  const auto is_off_stack = [&](const Expr& word) {
    if (word.kind != Expr::Kind::load) return false;
    return !split_offset(word.operands[0]).first.is_stack_pointer(machine);
  };
  return std::ranges::any_of(outputs, [&](const Output& output) {
    if (output.shape.kind == Shape::Kind::number) return output.source.contains(is_off_stack);
    return !output.source.is_text();
  });
}

void touch_outputs(Frame& frame, Words& words, const std::vector<Output>& outputs,
                   const Map& scrap) {
  for (const Output& output : outputs) {
    const Shape& shape = output.shape;
    const Label done = frame.label();
    if (shape.kind == Shape::Kind::number) {
      words.evaluate(output.source, done);
    } else if (shape.kind == Shape::Kind::array) {
      words.evaluate(probe::load(output.source, 1), done);
      words.evaluate(probe::load(plus(output.source, shape.size * shape.length - 1), 1), done);
    } else if (!output.source.is_text()) {
      for (const Expr& start : strings_of(output)) touch_string(frame, words, start, scrap);
    }
    frame.place(done);
  }
}

}  // namespace bpf
