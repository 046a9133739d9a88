#include "bpf/payload.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "bpf/job.h"
#include "probe/spec/spec.h"
#include "trace/format/probe_format.h"
#include "tracefs/notes.h"

namespace bpf {
namespace {

using probe::Expr;
using probe::Shape;
using trace::format::Field;

bool holds_text(const Shape& shape) {
  return shape.kind == Shape::Kind::string || shape.kind == Shape::Kind::string_array ||
         shape.kind == Shape::Kind::path;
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
  Field field{.name = output.name, .is_list = shape.length > 0, .display = output.display};
  if (shape.kind == Shape::Kind::buffer) {
    field.storage = Field::Storage::located;
    field.size = field.width = kLocatorSize;
    return field;
  }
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

/// "u32" or the like, for a reader that cannot tell it from the event's print fmt.
std::string type_of(Shape shape) {
  shape.length = 0;
  return holds_text(shape) ? std::string(schema::kTextType) : shape.spelling();
}

class PayloadBuilder {
 public:
  Payload build(const probe::Tap& tap, const std::string& name, std::uint64_t id);
  Payload build(const Tracepoint& tracepoint, std::string_view format, const probe::Plan& added);

 private:
  std::uint32_t add(Field field);
  std::uint32_t add_word(const char* name) { return add(trace::format::word_field(name, 0)); }
  /// Room that no field describes.
  std::uint32_t add_hidden_words(std::uint32_t count);
  std::string guard_name(const std::string& value);
  /// Returns how many strings they have.
  std::uint32_t add_outputs(const probe::Plan& plan, bool is_entry);
  void check_size(const probe::Plan& plan) const;

  Payload payload_;
  std::uint32_t end_ = trace::format::kCommonSize;
  std::string prefix_;  // Of the fields' names.
  std::set<std::string> names_;
  std::vector<Field> fields_;
  std::vector<schema::Value> values_;
};

std::uint32_t PayloadBuilder::add_hidden_words(std::uint32_t count) {
  end_ = (end_ + 7) / 8 * 8;
  return std::exchange(end_, end_ + 8 * count);
}

std::uint32_t PayloadBuilder::add(Field field) {
  field.offset = (end_ + field.width - 1) / field.width * field.width;
  end_ = field.offset + field.size;
  return fields_.emplace_back(std::move(field)).offset;
}

std::string PayloadBuilder::guard_name(const std::string& value) {
  std::string name;
  for (unsigned number = 1; name.empty() || !names_.insert(name).second; ++number)
    name = fmt::format("{}{:.26}__{}", prefix_, value, number);
  return name;
}

std::uint32_t PayloadBuilder::add_outputs(const probe::Plan& plan, bool is_entry) {
  std::uint32_t strings = 0;
  for (std::size_t index = 0; index < plan.outputs().size(); ++index) {
    const probe::Output& output = plan.outputs()[index];
    schema::Value value = output.description();
    Field field = field_of(output);
    if (!prefix_.empty()) {
      value.field = field.name = guard_name(output.name);
      value.type = type_of(output.shape);
    }
    Payload::Slot slot{.value = add(std::move(field))};
    if (output.shape.kind == Shape::Kind::buffer) {
      ++strings;
      value.length = guard_name(output.name);
      slot.length = add({.name = value.length, .width = 8, .size = 8});
    }
    const auto can_fail_at = [&](const probe::PlanSite& site) {
      return site.outputs[index].source.contains(can_fail);
    };
    if (holds_text(output.shape)) {
      strings += std::max(output.shape.length, 1U);  // A locator of 0 says that it is a fault.
    } else if (output.shape.kind != Shape::Kind::number ||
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

void PayloadBuilder::check_size(const probe::Plan& plan) const {
  if (payload_.size <= kMaxPayload) return;
  probe::fail(plan.spec,
              fmt::format("these values can take {} bytes, and an event has room for {}",
                          payload_.size, kMaxPayload),
              "name fewer structs, arrays and strings");
}

Payload PayloadBuilder::build(const probe::Tap& tap, const std::string& name, std::uint64_t id) {
  for (const probe::Output& output : tap.plan.outputs()) names_.insert(output.name);
  if (tap.entry) {
    for (const probe::Output& output : tap.entry->outputs()) names_.insert(output.name);
  }
  add_word(tap.is_return ? trace::format::kProbeFunctionField : trace::format::kProbeIpField);
  if (tap.is_return) add_word(trace::format::kProbeCallerField);
  if (tap.entry) payload_.entry_time = add_word(trace::format::kEntryTimeField);

  std::uint32_t entry_strings = 0;
  if (tap.entry && tap.has_entry_first) entry_strings = add_outputs(*tap.entry, true);
  const std::uint32_t strings = add_outputs(tap.plan, false);
  if (tap.entry && !tap.has_entry_first) entry_strings = add_outputs(*tap.entry, true);

  // The kernel's function may bring in a program's page that its entry could not read.
  for (std::size_t index = 0; index < payload_.entry.size(); ++index) {
    const probe::Output& output = tap.entry->outputs()[index];
    if (tap.is_return && !tap.plan.target->is_program() &&
        output.shape.kind == Shape::Kind::string && !output.is_short_text) {
      payload_.entry[index].retry = add_hidden_words(2);
    }
  }
  for (const std::uint64_t number : tap.entry_registers())
    payload_.entry_registers[number] = add_hidden_words(1);
  payload_.fixed_size = add_hidden_words(0);
  payload_.entry_size = size_with(end_, entry_strings);
  payload_.size = size_with(end_, entry_strings + strings);
  check_size(tap.plan);
  payload_.format = tracefs::attach_values(trace::format::probe_format(name, id, fields_), values_);
  return std::move(payload_);
}

/// `format` is the tracepoint's from the line after its id.
Payload PayloadBuilder::build(const Tracepoint& tracepoint, std::string_view format,
                              const probe::Plan& added) {
  end_ = tracepoint.fixed_size;
  prefix_ = trace::format::kAddedFieldPrefix;
  const std::uint32_t strings = add_outputs(added, false);
  payload_.kept_address = add_hidden_words(1);
  payload_.fixed_size = end_;
  payload_.entry_size = end_ + (tracepoint.located.empty() ? 0 : kMaxTracepointPayload);
  payload_.size = size_with(payload_.entry_size, strings);
  check_size(added);

  const std::size_t printing = std::min(format.find("\nprint fmt:"), format.size());
  std::string whole(format.substr(0, printing));
  for (const Field& field : fields_) whole += trace::format::declare_field(field);
  payload_.format = tracefs::attach_values(whole.append(format.substr(printing)), values_);
  return std::move(payload_);
}

}  // namespace

Payload lay_out(const probe::Tap& tap, const std::string& name, std::uint64_t id) {
  return PayloadBuilder().build(tap, name, id);
}

Payload lay_out(const Tracepoint& tracepoint, std::string_view format, const probe::Plan& added,
                const std::string& name, std::uint64_t id) {
  Payload payload =
      PayloadBuilder().build(tracepoint, format.substr(format.find("format:")), added);
  payload.format.insert(0, fmt::format("name: {}\nID: {}\n", name, id));
  return payload;
}

}  // namespace bpf
