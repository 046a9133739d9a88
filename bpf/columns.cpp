#include "bpf/columns.h"

namespace bpf {

using trace::format::Field;
using trace::format::Value;

Columns::Form Columns::form(const Column& column) const {
  if (const Field* field = column.field(type_))
    return field->is_list || field->kind == Value::Kind::text ? Form::bytes : Form::number;
  if (!column.builtin()) return Form::absent;
  if (column.builtin() == Column::Builtin::comm) return Form::bytes;
  return Column::is_text(*column.builtin()) ? Form::name : Form::number;
}

bool Columns::is_signed(const Column& column) const {
  const Field* field = column.field(type_);
  return field != nullptr && field->kind == Value::Kind::signed_integer;
}

/// Those of this engine are 0 or good.
void Columns::check_guards(const Field& field, Label fault) {
  for (const Field& guard : field.guards()) {
    frame_.load(r1, frame_.payload(guard.offset), guard.width);
    frame_.jump_if(r1, If::equal, 0, fault);
  }
  if (!field.variant) return;
  const Label exists = frame_.label();
  frame_.load(r1, frame_.payload(field.variant->offset), 2);
  for (const std::uint16_t tag : field.variant->tags) frame_.jump_if(r1, If::equal, tag, exists);
  frame_.jump(fault);
  frame_.place(exists);
}

/// Byte by byte, since a member need not be aligned.
void Columns::read_member(const Field& field) {
  frame_.move(r0, 0);
  for (std::uint32_t index = 0; index < field.size; ++index) {
    const std::uint32_t at = field.order == std::endian::big ? index : field.size - 1 - index;
    frame_.load(r1, frame_.payload(field.offset + at), 1);
    frame_.compute(Op::shl, r0, 8);
    frame_.compute(Op::bit_or, r0, r1);
  }
  if (field.bit_count == 0) return;
  frame_.compute(Op::shl, r0, 64 - field.first_bit - field.bit_count);
  frame_.compute(field.kind == Value::Kind::signed_integer ? Op::sar : Op::shr, r0,
                 64 - field.bit_count);
}

void Columns::read_builtin(Column::Builtin builtin, Label fault) {
  using enum Column::Builtin;
  switch (builtin) {
    case pid:
      return frame_.load(r0, frame_.header(offsetof(Header, pid)), 4);
    case tid:
      return frame_.load(r0, frame_.header(offsetof(Header, tid)), 4);
    case cpu:
      return frame_.load(r0, frame_.header(offsetof(Header, cpu)), 4);
    case time:
      return frame_.load(r0, frame_.header(offsetof(Header, time)));
    case ip:
      return frame_.load(r0, frame_.header(offsetof(Header, ip)));
    case uid:
      return frame_.load(r0, frame_.header(offsetof(Header, uid)), 4);
    case gid:
      return frame_.load(r0, frame_.header(offsetof(Header, gid)), 4);
    case period:
      return frame_.move(r0, 1);
    case duration: {
      const Label has_one = frame_.label();
      frame_.jump_if_flag(Header::kHasDuration, has_one);
      frame_.jump(fault);
      frame_.place(has_one);
      return frame_.load(r0, frame_.header(offsetof(Header, duration)));
    }
    default:
      return frame_.jump(fault);
  }
}

void Columns::read_number(const Column& column, Label fault) {
  if (form(column) != Form::number) return frame_.jump(fault);
  const Field* field = column.field(type_);
  if (field == nullptr) return read_builtin(*column.builtin(), fault);
  check_guards(*field, fault);
  if (field->bit_count != 0 || field->order != std::endian::native ||
      field->offset % field->width != 0) {
    read_member(*field);
  } else {
    frame_.load(r0, frame_.payload(field->offset), field->width);
  }
  if (is_signed(column)) frame_.extend(r0, field->width, true);
}

void Columns::find_bytes(const Column& column, Label fault) {
  if (form(column) != Form::bytes) return frame_.jump(fault);
  const Field* field = column.field(type_);
  if (field == nullptr) {
    frame_.point(r3, frame_.header(offsetof(Header, comm)));
    return frame_.move(r2, sizeof Header::comm);
  }
  check_guards(*field, fault);
  if (field->storage == Field::Storage::fixed) {
    frame_.point(r3, frame_.payload(field->offset));
    return frame_.move(r2, field->size);
  }

  // A locator has the length in its high half and the offset in its low half.
  frame_.load(r4, frame_.payload(field->offset), 4);
  frame_.move(r2, r4);
  frame_.compute(Op::shr, r2, 16);
  frame_.compute(Op::bit_and, r4, 0xffff);
  if (field->storage == Field::Storage::relative) frame_.compute(Op::add, r4, field->offset + 4);
  if (field->empty_is_fault) frame_.jump_if(r2, If::equal, 0, fault);
  frame_.jump_if(r4, If::above, frame_.memory().payload_size, fault);
  frame_.point(r3, frame_.payload());
  frame_.compute(Op::add, r3, r4);
  frame_.compute(Op::add, r4, r2);
  frame_.load(r1, frame_.header(offsetof(Header, size)), 4);
  frame_.jump_if(r4, If::above, r1, fault);
}

}  // namespace bpf
