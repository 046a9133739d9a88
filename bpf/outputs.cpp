#include "bpf/outputs.h"

#include <algorithm>

#include "bpf/packets.h"
#include "bpf/paths.h"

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
  OutputWriter(Frame& frame, Words& words, Kernel& kernel)
      : frame_(frame), words_(words), kernel_(kernel) {}

  void write(const Output& output, const Payload::Slot& slot);
  void retry(const Payload::Slot& slot);

 private:
  void point_at_end(Label full);
  void find_room(Label full);
  void write_known_text(const Expr& text, Label fault);
  void read_string(Words& reader, Label fault);
  void locate(Address locator);
  void write_string(const Expr& start, Address locator);
  void read_execs(Label fault);
  void keep_unread(const Expr& start, const Payload::Slot& slot);
  void write_path(const Output& output, Address locator, Label fault);
  void write_buffer(const Output& output, const Payload::Slot& slot, Label fault);
  void write_array(const Output& output, Address place, Label fault);
  void write_number(const Output& output, Address place, Label fault);

  Frame& frame_;
  Words& words_;
  Kernel& kernel_;
};

/// Points r1 past the payload so far, and leaves its size in r4.
void OutputWriter::point_at_end(Label full) {
  frame_.load(r4, frame_.header(offsetof(Header, size)), 4);
  frame_.jump_if(r4, If::above, frame_.memory().payload_size, full);
  frame_.point(r1, frame_.payload());
  frame_.compute(Op::add, r1, r4);
}

/// The same, and leaves in r2 how many bytes a string may take there.
void OutputWriter::find_room(Label full) {
  const Label has_room = frame_.label();
  point_at_end(full);
  frame_.move(r2, kStringRoom);
  frame_.jump_if(r4, If::at_most, kRoomyPayload, has_room);
  frame_.move(r2, kLeastStringRoom);
  frame_.place(has_room);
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

/// Of the one at r0. If it fills its room it has been cut, and is left without its NUL to show
/// that.
void OutputWriter::read_string(Words& reader, Label fault) {
  const Label is_whole = frame_.label();
  const Frame::Temporary room(frame_);
  frame_.move(r3, r0);
  find_room(fault);
  frame_.store(room, r2);
  reader.read_text();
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

/// Makes the r0 bytes after the payload a part of it. A locator has the length in its high half and
/// the offset in its low half.
void OutputWriter::locate(Address locator) {
  const Address size = frame_.header(offsetof(Header, size));
  frame_.load(r1, size, 4);
  frame_.move(r2, r0);
  frame_.compute(Op::shl, r2, 16);
  frame_.compute(Op::bit_or, r2, r1);
  frame_.store(locator, r2, 4);
  frame_.compute(Op::add, r1, r0);
  frame_.store(size, r1, 4);
}

void OutputWriter::write_string(const Expr& start, Address locator) {
  const Label done = frame_.label();
  if (start.is_text()) {
    write_known_text(start, done);
  } else {
    words_.evaluate(start, done);
    read_string(words_, done);
  }
  locate(locator);
  frame_.place(done);
}

/// Leaves in r0 a number that changes when the task runs another program.
void OutputWriter::read_execs(Label fault) {
  const Expr task = probe::leaf(Expr::Kind::task);
  words_.evaluate(probe::load(plus(task, kernel_.offset_of("task_struct", "self_exec_id")), 4),
                  fault);
}

void OutputWriter::keep_unread(const Expr& start, const Payload::Slot& slot) {
  const Label done = frame_.label();
  frame_.load(r0, frame_.payload(slot.value), 4);
  frame_.jump_if(r0, If::not_equal, 0, done);
  read_execs(done);
  frame_.store(frame_.payload(slot.retry + 8), r0);
  words_.evaluate(start, done);
  frame_.store(frame_.payload(slot.retry), r0);
  frame_.place(done);
}

/// Only a program's pages come and go. After an exec, its address means something else.
void OutputWriter::retry(const Payload::Slot& slot) {
  const Label done = frame_.label();
  frame_.load(r0, frame_.payload(slot.retry));
  frame_.jump_if(r0, If::less_equal, 0, done);
  read_execs(done);
  frame_.load(r1, frame_.payload(slot.retry + 8));
  frame_.jump_if(r0, If::not_equal, r1, done);
  frame_.load(r0, frame_.payload(slot.retry));
  read_string(words_, done);
  locate(frame_.payload(slot.value));
  frame_.place(done);
}

void OutputWriter::write_path(const Output& output, Address locator, Label fault) {
  Words in_kernel(frame_, {}, Words::Space::only_kernel);
  spell_path(frame_, words_, kernel_, output, fault);
  read_string(in_kernel, fault);
  locate(locator);
}

void OutputWriter::write_buffer(const Output& output, const Payload::Slot& slot, Label fault) {
  const Label fits = frame_.label();
  const Label is_read = frame_.label();
  const Frame::Temporary taken(frame_);
  words_.evaluate(output.operands[0], fault);
  frame_.store(frame_.payload(slot.length), r0);
  frame_.jump_if(r0, If::equal, 0, is_read);
  words_.evaluate(output.source, fault);
  frame_.move(r3, r0);
  find_room(fault);
  frame_.load(r0, frame_.payload(slot.length));
  frame_.jump_if(r0, If::at_most, r2, fits);
  frame_.move(r0, r2);
  frame_.place(fits);
  frame_.move(r2, r0);
  frame_.store(taken, r2);
  words_.read_bytes();
  frame_.jump_if(r0, If::not_equal, 0, fault);
  frame_.load(r0, taken);
  frame_.place(is_read);
  locate(frame_.payload(slot.value));
}

void OutputWriter::write_array(const Output& output, Address place, Label fault) {
  const std::uint32_t size = output.shape.size * output.shape.length;
  const Frame::Temporary start(frame_);
  words_.evaluate(output.source, fault);
  frame_.store(start, r0);
  words_.evaluate(output.operands.empty() ? probe::constant(size) : output.operands[0], fault);
  frame_.move(r2, r0);
  frame_.jump_if(r2, If::above, size, fault);
  frame_.load(r3, start);
  frame_.point(r1, place);
  words_.read_bytes();
  frame_.jump_if(r0, If::not_equal, 0, fault);
}

void OutputWriter::write_number(const Output& output, Address place, Label fault) {
  const Expr swapped =
      binary(schema::Operator::swap, output.source, probe::constant(output.swapped_bytes));
  words_.evaluate(output.swapped_bytes > 1 ? swapped : output.source, fault);
  frame_.store(place, r0, output.shape.size);
}

void OutputWriter::write(const Output& output, const Payload::Slot& slot) {
  Address place = frame_.payload(slot.value);
  const Label done = frame_.label();
  switch (output.shape.kind) {
    case Shape::Kind::string:
    case Shape::Kind::string_array:
      for (const Expr& start : strings_of(output))
        write_string(start, std::exchange(place, place + 4));
      if (slot.retry != 0) keep_unread(output.source, slot);
      break;
    case Shape::Kind::path:
      write_path(output, place, done);
      break;
    case Shape::Kind::buffer:
      write_buffer(output, slot, done);
      break;
    case Shape::Kind::array:
      write_array(output, place, done);
      break;
    case Shape::Kind::words:
      for (const Expr& word : output.operands) {
        words_.evaluate(word, done);
        frame_.store(std::exchange(place, place + 8), r0);
      }
      break;
    case Shape::Kind::packet:
      words_.evaluate(output.source, done);
      describe_packet(frame_, kernel_, place, done);
      break;
    case Shape::Kind::number:
      write_number(output, place, done);
      break;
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

void touch_bytes(Words& words, const Output& output, Label fault) {
  using schema::Operator;
  constexpr std::uint64_t kPage = 4096;
  const std::uint64_t most = output.shape.kind == Shape::Kind::buffer
                                 ? kStringRoom
                                 : output.shape.size * output.shape.length;
  for (std::uint64_t at = 0; at < most; at += kPage)
    words.evaluate(probe::load(plus(output.source, at), 1), fault);
  Expr size = probe::constant(most);
  if (!output.operands.empty())
    size = select(binary(Operator::lt, output.operands[0], size), output.operands[0], size);
  words.evaluate(probe::load(binary(Operator::add, output.source, plus(size, -1)), 1), fault);
}

}  // namespace

void write_outputs(Frame& frame, Words& words, Kernel& kernel, const std::vector<Output>& outputs,
                   const std::vector<Payload::Slot>& slots) {
  OutputWriter writer(frame, words, kernel);
  for (std::size_t index = 0; index < outputs.size(); ++index)
    writer.write(outputs[index], slots[index]);
}

void retry_strings(Frame& frame, Words& words, Kernel& kernel,
                   const std::vector<Payload::Slot>& slots) {
  OutputWriter writer(frame, words, kernel);
  for (const Payload::Slot& slot : slots) {
    if (slot.retry != 0) writer.retry(slot);
  }
}

/// A function has just used the stack near its stack pointer or its frame pointer.
bool may_need_pages(const std::vector<Output>& outputs, unsigned machine) {
  const auto is_off_stack = [&](const Expr& word) {
    if (word.kind != Expr::Kind::load) return false;
    return !split_offset(word.operands[0]).first.is_stack_pointer(machine);
  };
  return std::ranges::any_of(outputs, [&](const Output& output) {
    if (output.shape.kind == Shape::Kind::number || output.shape.kind == Shape::Kind::words)
      return output.contains(is_off_stack);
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
    } else if (shape.kind == Shape::Kind::words) {
      for (const Expr& word : output.operands) words.evaluate(word, done);
    } else if (shape.kind == Shape::Kind::array || shape.kind == Shape::Kind::buffer) {
      touch_bytes(words, output, done);
    } else if (!output.source.is_text()) {
      for (const Expr& start : strings_of(output)) touch_string(frame, words, start, scrap);
    }
    frame.place(done);
  }
}

}  // namespace bpf
