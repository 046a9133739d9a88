#include "bpf/payload.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "probe/spec/spec.h"
#include "trace/format/probe_format.h"
#include "tracefs/notes.h"

namespace bpf {
namespace {

using probe::Expr;
using probe::Shape;
using trace::format::Field;

bool holds_text(const Shape& shape) {
  return shape.kind == Shape::Kind::string || shape.kind == Shape::Kind::string_array;
}

bool can_fail(const Expr& word) {
  if (word.kind != Expr::Kind::binary) {
    return word.kind == Expr::Kind::load || word.kind == Expr::Kind::stack_slot ||
           word.kind == Expr::Kind::at_entry || word.kind == Expr::Kind::address ||
           word.kind == Expr::Kind::argument;
  }
  return word.op == schema::Operator::sdiv || word.op == schema::Operator::udiv ||
         word.op == schema::Operator::umod;
}

/// Without its place.
Field field_of(const probe::Output& output) {
  using Kind = trace::format::Value::Kind;
  constexpr std::uint8_t kLocatorSize = 4;
  const Shape& shape = output.shape;
  Field field{.name = output.name, .is_list = shape.length > 0};
  field.width = holds_text(shape) ? kLocatorSize : static_cast<std::uint8_t>(shape.size);
  field.size = field.width * std::max(shape.length, 1U);
  if (holds_text(shape)) {
    field.kind = Kind::text;
  } else if (shape.is_signed()) {
    field.kind = Kind::signed_integer;
  } else if (shape.style != Shape::Style::unsigned_decimal) {
    field.notation = Field::Notation::hex;
  }
  return field;
}

/// The most that a payload can take if it has this many strings.
std::uint32_t size_with(std::uint32_t fixed_size, std::uint32_t strings) {
  return std::min(fixed_size + strings * kStringRoom,
                  std::max(fixed_size, kRoomyPayload + kStringRoom) + strings * kLeastStringRoom);
}

class PayloadBuilder {
 public:
  explicit PayloadBuilder(const probe::Tap& tap) : tap_(tap) {
    for (const probe::Output& output : tap.plan.outputs()) names_.insert(output.name);
    if (!tap.entry) return;
    for (const probe::Output& output : tap.entry->outputs()) names_.insert(output.name);
  }

  Payload build(const std::string& name, std::uint64_t id);

 private:
  std::uint32_t add(Field field);
  std::uint32_t add_word(const char* name) { return add(trace::format::word_field(name, 0)); }
  std::string guard_name(const std::string& value);
  /// Returns how many strings they have.
  std::uint32_t add_outputs(const probe::Plan& plan, bool is_entry);

  const probe::Tap& tap_;
  Payload payload_;
  std::uint32_t end_ = trace::format::kCommonSize;
  std::set<std::string> names_;
  std::vector<Field> fields_;
  std::vector<schema::Value> values_;
};

std::uint32_t PayloadBuilder::add(Field field) {
  field.offset = (end_ + field.width - 1) / field.width * field.width;
  end_ = field.offset + field.size;
  return fields_.emplace_back(std::move(field)).offset;
}

std::string PayloadBuilder::guard_name(const std::string& value) {
  std::string name;
  for (unsigned number = 1; name.empty() || !names_.insert(name).second; ++number)
    name = fmt::format("{:.26}__{}", value, number);
  return name;
}

std::uint32_t PayloadBuilder::add_outputs(const probe::Plan& plan, bool is_entry) {
  std::uint32_t strings = 0;
  for (std::size_t index = 0; index < plan.outputs().size(); ++index) {
    const probe::Output& output = plan.outputs()[index];
    schema::Value value{
        .name = output.name, .display = output.display, .enumerators = output.enumerators};
    Payload::Slot slot{.value = add(field_of(output))};
    const auto can_fail_at = [&](const probe::PlanSite& site) {
      return site.outputs[index].source.contains(can_fail);
    };
    if (holds_text(output.shape)) {
      strings += std::max(output.shape.length, 1U);  // A locator of 0 says that it is a fault.
    } else if (output.shape.kind == Shape::Kind::array ||
               std::ranges::any_of(plan.sites, can_fail_at)) {
      value.guards = {guard_name(output.name)};
      slot.guard = add({.name = value.guards[0], .width = 2, .size = 2});
    } else if (is_entry) {
      value.guards = {trace::format::kEntryTimeField};
    }
    (is_entry ? payload_.entry : payload_.event).push_back(slot);
    values_.push_back(std::move(value));
  }
  return strings;
}

Payload PayloadBuilder::build(const std::string& name, std::uint64_t id) {
  add_word(tap_.is_return ? trace::format::kProbeFunctionField : trace::format::kProbeIpField);
  if (tap_.is_return) add_word(trace::format::kProbeCallerField);
  if (tap_.entry) payload_.entry_time = add_word(trace::format::kEntryTimeField);

  std::uint32_t entry_strings = 0;
  if (tap_.entry && tap_.has_entry_first) entry_strings = add_outputs(*tap_.entry, true);
  const std::uint32_t strings = add_outputs(tap_.plan, false);
  if (tap_.entry && !tap_.has_entry_first) entry_strings = add_outputs(*tap_.entry, true);

  end_ = (end_ + 7) / 8 * 8;
  for (const std::uint64_t number : tap_.entry_registers())
    payload_.entry_registers[number] = std::exchange(end_, end_ + 8);
  payload_.fixed_size = end_;
  payload_.entry_size = size_with(end_, entry_strings);
  payload_.size = size_with(end_, entry_strings + strings);
  if (payload_.size > kMaxPayload) {
    probe::fail(tap_.plan.spec,
                fmt::format("these values can take {} bytes, and an event has room for {}",
                            payload_.size, kMaxPayload),
                "name fewer arrays and strings");
  }
  payload_.format = tracefs::attach_values(trace::format::probe_format(name, id, fields_), values_);
  return std::move(payload_);
}

}  // namespace

Payload lay_out(const probe::Tap& tap, const std::string& name, std::uint64_t id) {
  return PayloadBuilder(tap).build(name, id);
}

}  // namespace bpf
