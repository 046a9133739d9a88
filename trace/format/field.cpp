#include "trace/format/field.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "schema/formula.h"

namespace trace::format {

struct Computation {
  std::optional<schema::Formula> formula;
  std::vector<Field> operands;  // One for each of the formula's fields.
  std::vector<Field> guards;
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

Field computed_field(const schema::Value& value) {
  const std::string_view type = value.type;
  Field field{.name = value.name, .storage = Field::Storage::computed};
  field.width = base::parse_integer<std::uint8_t>(type.substr(1)).value_or(64) / 8;
  if (type.starts_with('s')) field.kind = Value::Kind::signed_integer;
  if (type.starts_with('x')) field.notation = Field::Notation::hex;
  if (type == "x64") field.kind = Value::Kind::pointer;
  return field;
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
  value.bits = stored.size() < length ? 1 : 0;
  return value;
}

/// The kernel does not say that it has cut a probe's string, but such a one fills all of its room.
/// Where we put an event together, it lacks its NUL.
Value Field::text(std::string_view payload, std::optional<std::string_view> stored) const {
  if (stored && length_offset != 0) return counted_text(payload, *stored);
  if (!stored || (empty_is_fault && stored->empty())) return {};
  Value value = Value::of_text({stored->begin(), std::ranges::find(*stored, '\0')});
  if (!empty_is_fault) return value;
  constexpr std::size_t kSiteOffset = 8;
  const bool fills_page = stored->end() - payload.begin() == uprobe_end &&
                          base::load<std::int64_t>(payload.data() + kSiteOffset, order) >= 0;
  const bool is_cut =
      fills_page || stored->size() >= kMaxProbeString || value.bytes.size() == stored->size();
  value.bits = is_cut ? 1 : 0;
  return value;
}

Value Field::read_indirect(std::string_view payload) const {
  const auto has_failed = [&](const Field& guard) {
    return schema::is_bad_pointer(guard.read(payload).bits);
  };
  if (computation && std::ranges::any_of(computation->guards, has_failed)) return {};
  if (storage == Storage::computed) {
    const auto result = computation->formula->evaluate(Operands(computation->operands, payload));
    return result ? number(*result) : Value();
  }
  const std::optional<std::string_view> stored = bytes(payload);
  if (is_list) return stored ? Value{Value::Kind::list, stored->size() / width, *stored} : Value();
  if (kind == Value::Kind::text) return text(payload, stored);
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
  return found == fields.end() ? nullptr : &*found;
}

Field field_for(const schema::Value& value, const std::vector<Field>& recorded) {
  const auto need = [&](const std::string& name) {
    if (const Field* found = find_field(recorded, name)) return *found;
    throw base::Error({.message = fmt::format("'{}' needs the field '{}', which was not recorded",
                                              value.name, name),
                       .hint = "pass --raw to see the fields as recorded"});
  };
  Field field = value.formula.empty() ? need(value.name) : computed_field(value);
  if (value.display != schema::Display::plain) field.display = value.display;
  field.enumerators = value.enumerators;
  if (value.formula.empty() && value.guards.empty()) return field;
  Computation computation;
  if (!value.formula.empty()) {
    for (const std::string& operand : computation.formula.emplace(value.formula).fields()) {
      computation.operands.push_back(need(operand));
    }
  }
  for (const std::string& guard : value.guards) computation.guards.push_back(need(guard));
  field.computation = std::make_shared<Computation>(std::move(computation));
  return field;
}

}  // namespace trace::format
