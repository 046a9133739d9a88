#include "trace/format/field.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "schema/formula.h"
#include "trace/format/network.h"

namespace trace::format {

struct Computation {
  std::optional<schema::Formula> formula;
  std::vector<Field> operands;  // One for each of the formula's fields.
  std::vector<Field> guards;
  mutable std::string spelled;
};

namespace {

class Operands final : public schema::Formula::Fields {
 public:
  Operands(const std::vector<Field>& fields, std::string_view payload)
      : fields_(fields), payload_(payload) {}

  [[nodiscard]] std::optional<std::uint64_t> read(std::size_t which,
                                                  std::uint64_t index) const override {
    const Field& field = fields_[which];
    const std::optional<std::string_view> bytes = field.bytes(payload_);
    if (!bytes || index >= bytes->size() / field.width) return std::nullopt;
    return load_unsigned(bytes->data() + index * field.width, field.width, field.order);
  }

 private:
  const std::vector<Field>& fields_;
  std::string_view payload_;
};

std::optional<std::string_view> slice(std::string_view payload, std::size_t offset,
                                      std::size_t size) {
  if (offset + size > payload.size()) return std::nullopt;
  return std::string_view(payload.data() + offset, size);
}

/// A locator has the length in its high half and the offset in its low half.
std::optional<std::string_view> follow(std::string_view payload, std::uint64_t locator,
                                       std::size_t base) {
  return slice(payload, base + (locator & 0xffff), locator >> 16);
}

/// `type` is "u32" or the like, or schema::kTextType.
void give_type(Field& field, std::string_view type) {
  if (type == schema::kTextType) {
    field.kind = Value::Kind::text;
    return;
  }
  field.width = base::parse_integer<std::uint8_t>(type.substr(1)).value_or(64) / 8;
  field.kind = type.starts_with('s') ? Value::Kind::signed_integer : Value::Kind::unsigned_integer;
  if (type.starts_with('x')) field.notation = Field::Notation::hex;
  if (type == "x64") field.kind = Value::Kind::pointer;
}

/// Has `field` be shown as `value` says.
void give_display(Field& field, const schema::Value& value) {
  if (value.display != schema::Display::plain) field.display = value.display;
  field.enumerators = value.enumerators;
  if (!is_block(field.display)) return;
  field.kind = Value::Kind::unsigned_integer;
  field.is_list = true;
  field.width = 1;
}

/// Members have their own names so far, and their offsets within `whole`.
std::vector<Field> described_members(const schema::Value& value, const Field& whole) {
  std::vector<Field> members;
  for (const schema::Value& member : value.members) {
    const schema::Position& at = member.position;
    Field field{.name = member.name,
                .is_list = at.is_list,
                .order = at.is_big_endian ? std::endian::big : whole.order,
                .width = 1,
                .offset = at.offset,
                .size = at.size,
                .members = described_members(member, whole),
                .first_bit = at.first_bit,
                .bit_count = at.bit_count};
    give_type(field, member.type);
    give_display(field, member);
    members.push_back(std::move(field));
  }
  return members;
}

/// Makes fields of the payload out of those of `whole`.
void adopt_members(Field& parent, const Field& whole) {
  for (Field& member : parent.members) {
    if (member.offset + member.size > whole.size || whole.storage != Field::Storage::fixed) {
      throw base::Error({.message = fmt::format("'{}' has a member outside its field", whole.name),
                         .hint = "pass --raw to see the fields as recorded"});
    }
    member.name = parent.name + '.' + member.name;
    member.offset += whole.offset;
    if (member.variant) member.variant->offset += whole.offset;
    const std::span<const Field> guards = whole.guards();
    member.computation =
        std::make_shared<Computation>(Computation{.guards = {guards.begin(), guards.end()}});
    adopt_members(member, whole);
  }
}

}  // namespace

std::optional<std::string_view> Field::bytes(std::string_view payload) const {
  if (storage == Storage::fixed) {
    if (size == 0 && offset <= payload.size()) return payload.substr(offset);
    return slice(payload, offset, size);
  }
  const std::optional<std::string_view> locator = slice(payload, offset, 4);
  if (!locator) return std::nullopt;
  return follow(payload, load_unsigned(locator->data(), 4, order),
                storage == Storage::relative ? offset + 4 : 0);
}

std::span<const Field> Field::guards() const {
  if (!computation) return {};
  return computation->guards;
}

Value Field::counted_text(std::string_view payload, std::string_view stored) const {
  const std::optional<std::string_view> word = slice(payload, length_offset, sizeof(std::uint64_t));
  if (!word) return {};
  const auto length = base::load<std::uint64_t>(word->data(), order);
  if (stored.empty() && length > 0) return {};
  Value value = Value::of_text(stored);
  value.bits = stored.size() < length ? Value::kLacksEnd : 0;
  return value;
}

/// The kernel does not say that it has cut a probe's string, but such a one fills all of its room.
/// Where we put an event together, it lacks its NUL.
Value Field::text(std::string_view payload, std::optional<std::string_view> stored) const {
  if (stored && length_offset != 0) return counted_text(payload, *stored);
  if (!stored || (empty_is_fault && stored->empty())) return {};
  Value value = Value::of_text({stored->begin(), std::ranges::find(*stored, '\0')});
  if (display == schema::Display::path && value.bytes.starts_with(schema::kCutPath)) {
    value.bits = Value::kLacksBeginning;
    return value;
  }
  if (!empty_is_fault) return value;
  constexpr std::size_t kSiteOffset = 8;
  const bool fills_page = stored->end() - payload.begin() == uprobe_end &&
                          base::load<std::int64_t>(payload.data() + kSiteOffset, order) >= 0;
  const bool is_cut =
      fills_page || stored->size() >= kMaxProbeString || value.bytes.size() == stored->size();
  value.bits = is_cut ? Value::kLacksEnd : 0;
  return value;
}

bool Field::is_cut(std::string_view payload) const {
  const Value value = read(payload);
  if (value.kind != Value::Kind::list) return value.is_cut();
  if (length_offset != 0) return counted_text(payload, value.bytes).is_cut();
  for (std::uint64_t index = 0; kind == Value::Kind::text && index < value.bits; ++index) {
    if (element(payload, value, index).is_cut()) return true;
  }
  return false;
}

bool Field::is_absent(std::string_view payload) const {
  const auto has_failed = [&](const Field& guard) {
    return schema::is_bad_pointer(guard.read(payload).bits);
  };
  if (std::ranges::any_of(guards(), has_failed)) return true;
  if (!variant) return false;
  const std::optional<std::string_view> tag = slice(payload, variant->offset, 2);
  return !tag || std::ranges::count(variant->tags, base::load<std::uint16_t>(tag->data())) == 0;
}

Value Field::bit_field(std::string_view stored) const {
  std::uint64_t word = 0;
  for (std::size_t at = stored.size(); at-- > 0;)
    word = word << 8 | static_cast<unsigned char>(stored[at]);
  word <<= 64 - first_bit - bit_count;
  const unsigned spare = 64 - bit_count;
  if (kind != Value::Kind::signed_integer) return number(word >> spare);
  return number(static_cast<std::uint64_t>(static_cast<std::int64_t>(word) >> spare));
}

Value Field::read_indirect(std::string_view payload) const {
  if (computation && is_absent(payload)) return {};
  if (storage == Storage::computed) {
    const auto result = computation->formula->evaluate(Operands(computation->operands, payload));
    return result ? number(*result) : Value();
  }
  const std::optional<std::string_view> stored = bytes(payload);
  if (is_list) return stored ? Value{Value::Kind::list, stored->size() / width, *stored} : Value();
  if (speller != nullptr) {
    std::optional<std::string> spelled = stored ? speller(*stored) : std::nullopt;
    return spelled ? Value::of_text(computation->spelled = std::move(*spelled)) : Value();
  }
  if (kind == Value::Kind::text) return text(payload, stored);
  if (bit_count != 0 && stored) return bit_field(*stored);
  return stored && stored->size() >= width ? number(load_unsigned(stored->data(), width, order))
                                           : Value();
}

Value Field::element(std::string_view payload, const Value& list, std::uint64_t index) const {
  if (index >= list.bits) return {};
  const std::uint64_t bits = load_unsigned(list.bytes.data() + index * width, width, order);
  return kind == Value::Kind::text ? text(payload, follow(payload, bits, 0)) : number(bits);
}

const Field* find_field(const std::vector<Field>& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found != fields.end()) return &*found;
  if (name.find('.') == std::string_view::npos) return nullptr;
  for (const Field& field : fields) {
    if (name.starts_with(field.name + '.')) return find_field(field.members, name);
  }
  return nullptr;
}

Field field_for(const schema::Value& value, const std::vector<Field>& recorded) {
  const auto need = [&](const std::string& name) {
    if (const Field* found = find_field(recorded, name)) return *found;
    throw base::Error({.message = fmt::format("'{}' needs the field '{}', which was not recorded",
                                              value.name, name),
                       .hint = "pass --raw to see the fields as recorded"});
  };
  Field field = value.formula.empty() ? need(value.field.empty() ? value.name : value.field)
                                      : Field{.storage = Field::Storage::computed};
  field.name = value.name;
  if (!value.type.empty()) give_type(field, value.type);
  if (value.type == schema::kTextType) field.empty_is_fault = true;
  give_display(field, value);
  if (!value.length.empty()) field.length_offset = need(value.length).offset;
  if (!value.formula.empty() || !value.guards.empty()) {
    Computation computation;
    if (!value.formula.empty()) {
      for (const std::string& operand : computation.formula.emplace(value.formula).fields())
        computation.operands.push_back(need(operand));
    }
    for (const std::string& guard : value.guards) computation.guards.push_back(need(guard));
    field.computation = std::make_shared<Computation>(std::move(computation));
  }
  field.members = described_members(value, field);
  if (field.display == schema::Display::sockaddr) field.members = socket_address_members();
  if (field.display == schema::Display::packet) field.members = packet_members();
  adopt_members(field, field);
  return field;
}

}  // namespace trace::format
