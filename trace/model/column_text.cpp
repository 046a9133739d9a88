#include "trace/model/column_text.h"

#include "trace/format/field_text.h"
#include "trace/format/json.h"

namespace trace::model {

bool add_column_text(format::Buffer& out, const Column& column, const Event& event) {
  using Kind = format::Value::Kind;
  const format::Value value = column.read(event);
  const format::Field* field = column.field(*event.type);
  if (value.kind == Kind::text) {
    out.add_escaped(value.bytes);
    if (value.bits == format::Value::kLacksEnd) out.add("...(cut)");
  } else if (field != nullptr) {
    format::add_field(out, *field, event.raw, event.type->format->kernel());
  } else if (value.kind == Kind::pointer) {
    out.add("0x");
    out.add_hex(value.bits);
  } else if (value.is_number()) {
    format::add_json_value(out, value);
  } else {
    return false;
  }
  return true;
}

void add_column_json(format::Buffer& out, const Column& column, const Event& event) {
  if (const format::Field* field = column.field(*event.type)) {
    format::add_json_field(out, *field, event.raw);
  } else {
    format::add_json_value(out, column.read(event));
  }
}

}  // namespace trace::model
