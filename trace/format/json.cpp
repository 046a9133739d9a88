#include "trace/format/json.h"

#include "base/text.h"
#include "trace/format/field_text.h"

namespace trace::format {
namespace {

/// The letter of its short escape, or 0.
char escape_letter(char character) {
  switch (character) {
    case '"':
    case '\\':
      return character;
    case '\n':
      return 'n';
    case '\r':
      return 'r';
    case '\t':
      return 't';
    default:
      return 0;
  }
}

/// Whether a UTF-8 character is one of those below U+00A0 that a terminal would obey. The last byte
/// of each is its number.
bool is_control_character(std::string_view character) {
  const auto first = static_cast<unsigned char>(character.front());
  const auto last = static_cast<unsigned char>(character.back());
  return first < ' ' || first == 0x7f || (first == 0xc2 && last < 0xa0);
}

void add_numbered_escape(Buffer& out, std::string_view prefix, char byte) {
  out.add(prefix);
  out.add_hex(byte >> 4 & 0xf);
  out.add_hex(byte & 0xf);
}

/// Returns how many bytes of `text` it took.
std::size_t add_character(Buffer& out, std::string_view text) {
  const std::string_view character = text.substr(0, base::utf8_length(text));
  if (character.empty()) {
    add_numbered_escape(out, "\\\\x", text.front());
    return 1;
  }
  if (const char letter = escape_letter(character.front())) {
    out.add('\\');
    out.add(letter);
  } else if (is_control_character(character)) {
    add_numbered_escape(out, "\\u00", character.back());
  } else {
    out.add(character);
  }
  return character.size();
}

void add_json_members(Buffer& out, const Field& field, std::string_view payload) {
  const bool is_array = field.display == schema::Display::elements;
  out.add(is_array ? '[' : '{');
  for (const Field& member : field.members) {
    if (&member != field.members.data()) out.add(',');
    if (!is_array) {
      add_json_text(out, member.own_name());
      out.add(':');
    }
    add_json_field(out, member, payload);
  }
  out.add(is_array ? ']' : '}');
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
  if (field.has_members()) return add_json_members(out, field, payload);
  out.add('"');
  if (add_if_spelled(out, value, field)) return out.add('"');
  out.truncate(out.size() - 1);
  out.add('[');
  for (std::uint64_t index = 0; index < value.bits; ++index) {
    if (index > 0) out.add(',');
    add_json_value(out, field.element(payload, value, index));
  }
  out.add(']');
}

}  // namespace trace::format
