#include "bpf/filter.h"

#include "base/text.h"
#include "bpf/pattern.h"
#include "bpf/wide.h"
#include "trace/format/field_text.h"

namespace bpf {
namespace {

using trace::model::Test;

class FilterWriter {
 public:
  FilterWriter(Frame& frame, Columns& columns) : frame_(frame), columns_(columns) {}

  void branch(const Test& test, const Outcomes& to);

 private:
  void connect(const Test& test, const Outcomes& to);
  void compare_texts(const Test& test, Outcomes to);
  void constant(const Test& test, Reg low, Reg high);
  void widen(const trace::model::Column& column);
  void element(const Test& test, const Outcomes& to);
  void truth(const Test& test, const Outcomes& to);
  void operands(const Test& test, const Outcomes& to);
  void number(const Test& test, const Outcomes& to);

  Frame& frame_;
  Columns& columns_;
};

/// One side can decide, though the other is unknown.
void FilterWriter::connect(const Test& test, const Outcomes& to) {
  if (frame_.free_temporaries() == 0) return frame_.jump(to.open);
  const bool is_or = test.kind == Test::Kind::logical_or;
  const Label decided = is_or ? to.yes : to.no;
  const auto outcomes = [&](Label undecided, Label unknown) {
    return is_or ? Outcomes{decided, undecided, unknown, to.open}
                 : Outcomes{undecided, decided, unknown, to.open};
  };
  const Label left_is_known = frame_.label();
  const Label left_is_unknown = frame_.label();
  const Label right = frame_.label();
  const Label neither_decides = frame_.label();
  branch(test.operands[0], outcomes(left_is_known, left_is_unknown));

  const Frame::Temporary has_unknown(frame_);
  frame_.place(left_is_unknown);
  frame_.store(has_unknown, 1);
  frame_.jump(right);
  frame_.place(left_is_known);
  frame_.store(has_unknown, 0);
  frame_.place(right);
  branch(test.operands[1], outcomes(neither_decides, to.unknown));
  frame_.place(neither_decides);
  frame_.load(r0, has_unknown);
  frame_.jump_if(r0, If::not_equal, 0, to.unknown);
  frame_.jump(is_or ? to.no : to.yes);
}

/// The kernel matches a column against a literal or a glob.
void FilterWriter::compare_texts(const Test& test, Outcomes to) {
  const bool is_glob = !test.is_comparison();
  const bool is_reversed = test.operands[0].kind == Test::Kind::text;
  const Test& subject = test.operands[is_reversed ? 1 : 0];
  const Test& literal = test.operands[is_reversed ? 0 : 1];
  const bool orders =
      !is_glob && test.kind != Test::Kind::equal && test.kind != Test::Kind::not_equal;
  if (orders || subject.kind != Test::Kind::name || literal.kind != Test::Kind::text)
    return frame_.jump(to.open);
  if (test.kind == Test::Kind::not_equal || test.kind == Test::Kind::not_matches)
    std::swap(to.yes, to.no);

  const trace::model::Column& column = *subject.column;
  if (columns_.form(column) == Columns::Form::name) {
    if (column.builtin() != trace::model::Column::Builtin::event) return frame_.jump(to.open);
    const std::string& name = columns_.type().name;
    const bool matches = is_glob ? base::glob_match(literal.text, name) : name == literal.text;
    return frame_.jump(matches ? to.yes : to.no);
  }
  const trace::format::Field* field = column.field(columns_.type());
  if (field != nullptr && field->is_list) return frame_.jump(to.unknown);
  if (field != nullptr && (field->length_offset != 0 || field->speller != nullptr))
    return frame_.jump(to.open);
  const auto pattern = is_glob ? Pattern::of_glob(literal.text) : Pattern::of_literal(literal.text);
  if (!pattern) return frame_.jump(to.open);
  frame_.jump_if_flag(Header::kHasCutText, to.open);
  columns_.find_bytes(column, to.unknown);
  match(frame_, *pattern, to.yes, to.no, to.open);
}

void FilterWriter::constant(const Test& test, Reg low, Reg high) {
  const trace::format::Wide value = test.number(columns_.type());
  frame_.move_word(low, static_cast<std::uint64_t>(value));
  frame_.move_word(high, static_cast<std::uint64_t>(value >> 64));
}

/// Makes the number in r0 its true one, as trace::model::true_number does.
void FilterWriter::widen(const trace::model::Column& column) {
  if (columns_.is_signed(column)) {
    frame_.move(r1, r0);
    return frame_.compute(Op::sar, r1, 63);
  }
  frame_.move(r1, 0);
  const trace::format::Field* field = column.field(columns_.type());
  if (field == nullptr || field->display != schema::Display::error) return;
  const Label is_no_error = frame_.label();
  frame_.move(r2, r0);
  frame_.extend(r2, field->width, true);
  frame_.jump_if(r2, If::below, -trace::format::kMaxErrno, is_no_error);
  frame_.move(r0, r2);
  frame_.move(r1, -1);
  frame_.place(is_no_error);
}

void FilterWriter::element(const Test& test, const Outcomes& to) {
  const trace::format::Field* field = test.column->field(columns_.type());
  if (field == nullptr || !field->is_list || field->kind == trace::format::Value::Kind::text)
    return frame_.jump(to.unknown);
  number(test.operands[0], to);
  frame_.jump_if(r1, If::not_equal, 0, to.unknown);
  columns_.find_bytes(*test.column, to.unknown);
  frame_.compute(Op::div, r2, field->width);
  frame_.jump_if(r0, If::at_least, r2, to.unknown);
  frame_.jump_if(r0, If::above, UINT16_MAX, to.unknown);
  frame_.compute(Op::mul, r0, field->width);
  frame_.compute(Op::add, r3, r0);
  // A helper reads it, since the verifier cannot see that it lies within the record.
  frame_.store(Frame::kBuffer, 0);
  frame_.point(r1, Frame::kBuffer);
  frame_.move(r2, field->width);
  frame_.call(BPF_FUNC_probe_read_kernel);
  frame_.load(r0, Frame::kBuffer);
  frame_.extend(r0, field->width, columns_.is_signed(*test.column));
  widen(*test.column);
}

/// A test as the number 0 or 1.
void FilterWriter::truth(const Test& test, const Outcomes& to) {
  const Label yes = frame_.label();
  const Label no = frame_.label();
  const Label done = frame_.label();
  branch(test, {yes, no, to.unknown, to.open});
  frame_.place(yes);
  frame_.move(r0, 1);
  frame_.jump(done);
  frame_.place(no);
  frame_.move(r0, 0);
  frame_.place(done);
  frame_.move(r1, 0);
}

/// Leaves them as bpf/wide.h wants them.
void FilterWriter::operands(const Test& test, const Outcomes& to) {
  number(test.operands[0], to);
  if (test.operands[1].kind == Test::Kind::number) return constant(test.operands[1], r2, r3);
  if (frame_.free_temporaries() < 2) return frame_.jump(to.open);
  const Frame::Temporary low(frame_);
  const Frame::Temporary high(frame_);
  frame_.store(low, r0);
  frame_.store(high, r1);
  number(test.operands[1], to);
  frame_.move(r2, r0);
  frame_.move(r3, r1);
  frame_.load(r0, low);
  frame_.load(r1, high);
}

bool gives_truth(const Test& test) {
  return test.kind == Test::Kind::logical_not ||
         (test.kind >= Test::Kind::logical_or && test.kind <= Test::Kind::not_matches);
}

/// Leaves it in r0 and r1.
void FilterWriter::number(const Test& test, const Outcomes& to) {
  // Beyond this, a constant could make a sum overflow.
  constexpr trace::format::Wide kLargest = trace::format::Wide{1} << 100;
  if (gives_truth(test)) return truth(test, to);
  for (const Test& operand : test.operands) {
    if (operand.kind != Test::Kind::number) continue;
    const trace::format::Wide value = operand.number(columns_.type());
    if (value > kLargest || value < -kLargest) frame_.jump(to.open);
  }
  switch (test.kind) {
    case Test::Kind::number:
      return constant(test, r0, r1);
    case Test::Kind::name:
      columns_.read_number(*test.column, to.unknown);
      return widen(*test.column);
    case Test::Kind::element:
      return element(test, to);
    default:
      operands(test, to);
      return calculate_wide(frame_, test.kind, to.unknown, to.open);
  }
}

void FilterWriter::branch(const Test& test, const Outcomes& to) {
  if (test.kind == Test::Kind::logical_not)
    return branch(test.operands[0], {to.no, to.yes, to.unknown, to.open});
  if (test.kind == Test::Kind::logical_and || test.kind == Test::Kind::logical_or)
    return connect(test, to);
  if (gives_truth(test) && test.operands[0].is_text) return compare_texts(test, to);
  if (test.is_comparison()) {
    operands(test, to);
    return compare_wide(frame_, test.kind, to.yes, to.no);
  }
  number(test, to);
  frame_.compute(Op::bit_or, r0, r1);
  frame_.jump_if(r0, If::not_equal, 0, to.yes);
  frame_.jump(to.no);
}

}  // namespace

void write_filter(Frame& frame, Columns& columns, const Test& test, const Outcomes& outcomes) {
  FilterWriter(frame, columns).branch(test, outcomes);
}

}  // namespace bpf
