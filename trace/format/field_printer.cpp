#include "trace/format/field_printer.h"

#include <utility>

#include "base/text.h"
#include "trace/format/field_text.h"

namespace trace::format {
namespace {

constexpr std::size_t kShortString = 256;

/// Null unless the string is short, ends in its only NUL, and needs no escapes.
char* put_string(char* at, std::uint32_t locator, std::string_view payload) {
  const std::size_t offset = locator & 0xffff;
  const std::size_t length = (locator >> 16) - std::size_t{1};
  // Only a large payload can hold a string that was cut.
  if (length > kShortString || payload.size() > kMaxProbeString ||
      offset + length >= payload.size() || payload[offset + length] != '\0')
    return nullptr;
  *at++ = '"';
  at = Buffer::put_plain(at, {payload.data() + offset, length});
  if (at != nullptr) *at++ = '"';
  return at;
}

}  // namespace

FieldPrinter::Way FieldPrinter::way_for(const Field& field) {
  if (field.computation || field.is_list || field.length_offset != 0 ||
      field.order != std::endian::native || field.display != schema::Display::plain)
    return Way::general;
  if (field.kind == Value::Kind::text)
    return field.storage == Field::Storage::located && field.size == 4 ? Way::string : Way::general;
  if (field.width < 4 || field.width > field.size || field.notation == Field::Notation::character)
    return Way::general;
  const bool is_wide = field.width == 8;
  const bool is_signed = field.kind == Value::Kind::signed_integer;
  if (field.notation == Field::Notation::hex)
    return is_wide ? Way::hex64 : is_signed ? Way::general : Way::hex32;
  if (is_signed) return is_wide ? Way::signed64 : Way::signed32;
  return is_wide ? Way::unsigned64 : Way::unsigned32;
}

FieldPrinter::FieldPrinter(const std::vector<Field>& site, const std::vector<Field>& fields,
                           std::size_t fixed_size, const TracedKernel& kernel)
    : fixed_size_(fixed_size), kernel_(&kernel) {
  for (const Field& field : site) {
    const Way way = way_for(field) == Way::hex64 ? Way::hex64 : Way::general;
    steps_.push_back({Snippet(steps_.empty() ? "(" : " <- "), way, field.offset, &field, true});
  }
  std::string pending = site.empty() ? "" : ")";
  for (const Field& field : fields) {
    const Way way = way_for(field);
    pending += (steps_.empty() ? "" : " ") + base::printable(field.name) +
               (way == Way::hex64 || way == Way::hex32 ? "=0x" : "=");
    steps_.push_back({Snippet(std::exchange(pending, {})), way, field.offset, &field});
  }
  if (!pending.empty()) steps_.push_back({Snippet(pending)});
  for (const Step& step : steps_) {
    room_ += step.before.room() + (step.way == Way::string ? kShortString + 2 : kDigitRoom + 1);
  }
}

/// Moves `at` past the value. False if it must take the general way.
inline bool FieldPrinter::put_value(char*& at, const Step& step, std::string_view payload) {
  const char* source = payload.data() + step.offset;
  switch (step.way) {
    case Way::hex64:
      at = put_hex(at, base::load<std::uint64_t>(source));
      return true;
    case Way::unsigned64:
      at = put_decimal(at, base::load<std::uint64_t>(source));
      return true;
    case Way::signed64:
      at = put_signed(at, base::load<std::int64_t>(source));
      return true;
    case Way::hex32:
      at = put_hex(at, base::load<std::uint32_t>(source));
      return true;
    case Way::unsigned32:
      at = put_decimal(at, base::load<std::uint32_t>(source));
      return true;
    case Way::signed32:
      at = put_signed(at, base::load<std::int32_t>(source));
      return true;
    case Way::string: {
      char* end = put_string(at, base::load<std::uint32_t>(source), payload);
      if (end != nullptr) at = end;
      return end != nullptr;
    }
    default:
      return step.way == Way::nothing;
  }
}

void FieldPrinter::add_general(const Step& step, std::string_view payload, Buffer& out) const {
  if (step.is_site) return out.add_hex(step.field->read(payload).bits);
  if (step.way == Way::hex64 || step.way == Way::hex32) out.truncate(out.size() - 2);  // Its "0x".
  if (step.field != nullptr) add_field(out, *step.field, payload, *kernel_);
}

void FieldPrinter::print(std::string_view payload, Buffer& out) const {
  if (payload.size() < fixed_size_) [[unlikely]] {
    for (const Step& step : steps_) {
      out.add(step.before);
      add_general(step, payload, out);
    }
    return;
  }
  char* at = out.room(room_);
  for (const Step& step : steps_) {
    at = step.before.put(at);
    if (put_value(at, step, payload)) [[likely]]
      continue;
    out.commit(at);
    add_general(step, payload, out);
    at = out.room(room_);
  }
  out.commit(at);
}

}  // namespace trace::format
