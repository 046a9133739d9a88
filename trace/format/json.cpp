#include "trace/format/json.h"

#include "base/text.h"
#include "trace/format/field_text.h"

namespace trace::format {
namespace {

/// Returns how many bytes of `text` it took.
std::size_t add_character(Buffer& out, std::string_view text) {
  const std::size_t length = base::utf8_length(text);
  const auto first = static_cast<unsigned char>(text[0]);
  const auto last = static_cast<unsigned char>(text[length == 2 ? 1 : 0]);
  const std::size_t named = std::string_view("\"\\\n\r\t").find(text[0]);
  if (named != std::string_view::npos) {
    out.add('\\');
    out.add("\"\\nrt"[named]);
  } else if (length == 0 || first < ' ' || first == 0x7f || (first == 0xc2 && last < 0xa0)) {
    out.add(length == 0 ? "\\\\x" : "\\u00");
    out.add_hex(last >> 4);
    out.add_hex(last & 15);
  } else {
    out.add(text.substr(0, length));
  }
  return std::max<std::size_t>(length, 1);
}

}  // namespace

void add_json_text(Buffer& out, std::string_view text) {
  out.add('"');
  if (!out.add_if_plain(text)) {
    while (!text.empty()) text.remove_prefix(add_character(out, text));
  }
  out.add('"');
}

std::string json_text(std::string_view text) {
  Buffer out;
  add_json_text(out, text);
  return std::string(out.view());
}

void add_json_value(Buffer& out, const Value& value) {
  switch (value.kind) {
    case Value::Kind::signed_integer:
      return out.add_signed(static_cast<std::int64_t>(value.bits));
    case Value::Kind::unsigned_integer:
      return out.add_decimal(value.bits);
    case Value::Kind::pointer:
      out.add("\"0x");
      out.add_hex(value.bits);
      return out.add('"');
    case Value::Kind::text:
      return add_json_text(out, value.bytes);
    default:
      return out.add("null");
  }
}

void add_json_field(Buffer& out, const Field& field, std::string_view payload) {
  const Value value = field.read(payload);
  if (value.kind != Value::Kind::list) return add_json_value(out, value);
  out.add('"');
  if (add_if_ipv6(out, value, field)) return out.add('"');
  out.truncate(out.size() - 1);
  out.add('[');
  for (std::uint64_t index = 0; index < value.bits; ++index) {
    if (index > 0) out.add(',');
    add_json_value(out, field.element(payload, value, index));
  }
  out.add(']');
}

}  // namespace trace::format
