#include "probe/value/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "probe/value/blocks.h"
#include "probe/value/decoding.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using schema::Display;
using TypeKind = dwarf::Type::Kind;

TypePtr unwrapped(TypePtr type) {
  while (is_wrapper(type)) type = underlying(type)->members()[0].type;
  return type;
}

/// "u32" and the like. A floating-point number gives its bits, and a wider one its bytes.
std::string stored_type(const TypePtr& declared) {
  const TypePtr type = underlying(unwrapped(declared));
  if (type->size > 8 || !std::has_single_bit(type->size)) return "x8";
  const bool is_number =
      type->is_scalar() && type->kind != TypeKind::pointer && type->kind != TypeKind::reference;
  const char style = type->is_signed ? 's' : 'u';
  return fmt::format("{}{}", is_number ? style : 'x', 8 * type->size);
}

class RecordDescriber {
 public:
  RecordDescriber(const Object& whole, Evaluator& evaluator, bool decodes_unasked)
      : whole_(whole), evaluator_(evaluator), decodes_unasked_(decodes_unasked) {}

  /// Gives `value` the display and the members of `part`, whose bit_offset counts from the whole.
  void add_parts(schema::Value& value, const Object& part, unsigned depth);

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(whole_.span, fmt::format("'{}' {}", whole_.name, problem),
         "name the members that you need");
  }

 private:
  void add_member(schema::Value& parent, std::string name, const Object& part, unsigned depth);
  void describe_number(schema::Value& value, const Object& part);

  const Object& whole_;
  Evaluator& evaluator_;
  bool decodes_unasked_;
  std::size_t members_ = 0;
};

void RecordDescriber::describe_number(schema::Value& value, const Object& part) {
  schema::Position& position = value.position;
  value.type = stored_type(part.type);
  Decoding decoding = decoding_of(part, evaluator_, decodes_unasked_);
  value.display = decoding.display;
  value.enumerators = std::move(decoding.enumerators);
  if (part.bit_size == 0) {
    position.is_big_endian = is_big_endian(unwrapped(part.type));
    position.is_list = value.type == "x8" && position.size > 1;
    return;
  }
  position.first_bit = static_cast<std::uint8_t>(part.bit_offset % 8);
  position.bit_count = static_cast<std::uint8_t>(part.bit_size);
  position.size = (position.first_bit + part.bit_size + 7) / 8;
  if (position.size > 8)
    refuse(fmt::format("has the bit field {}, which spans over 8 bytes", value.name));
}

void RecordDescriber::add_member(schema::Value& parent, std::string name, const Object& part,
                                 unsigned depth) {
  const TypePtr type = underlying(part.type);
  const std::uint64_t size = size_of(type);
  if (size == 0 || name.empty()) return;
  if (++members_ > schema::kMaxMembers)
    refuse(fmt::format("has over {} members and elements, which is the most for one value",
                       schema::kMaxMembers));
  // C++ has names such as "_vptr.Base".
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  schema::Value value{.name = std::move(name),
                      .type = "u8",
                      .position = {static_cast<std::uint32_t>(part.bit_offset / 8),
                                   static_cast<std::uint32_t>(size)}};
  if (has_parts(type)) {
    add_parts(value, part, depth + 1);
  } else if (type->kind != TypeKind::array) {
    describe_number(value, part);
  } else if (underlying(type->target())->name != "char") {
    value.type = stored_type(type->target());
    value.position.is_list = true;
  } else if (length_if_binary(part.member_name, size)) {
    value.position.is_list = true;
  } else {
    value.type = schema::kTextType;
  }
  parent.members.push_back(std::move(value));
}

void RecordDescriber::add_parts(schema::Value& value, const Object& part, unsigned depth) {
  if (depth > schema::kMaxMemberDepth)
    refuse(fmt::format("nests over {} deep", schema::kMaxMemberDepth));
  const TypePtr type = underlying(part.type);
  value.display = type->is_record() ? Display::record : Display::elements;
  for (std::uint64_t index = 0; index < type->length.value_or(0); ++index)
    add_member(value, std::to_string(index),
               part.part(type->target(), 8 * index * size_of(type->target())), depth);
  if (!type->is_record()) return;
  for (const dwarf::Member& member : visible_members(type)) {
    Object inner = part.part(member.type, member.bit_offset, member.bit_size);
    inner.member_name = type->name + '.' + member.name;
    add_member(value, member.name, inner, depth);
  }
}

/// For a struct that lies in registers, or in pieces.
std::vector<Expr> words_in(const Object& record, std::uint64_t size) {
  std::vector<Expr> words;
  for (std::uint64_t at = 0; at < size; at += 8)
    words.push_back(record.part(nullptr, 8 * at)
                        .read(static_cast<unsigned>(std::min<std::uint64_t>(size - at, 8))));
  return words;
}

}  // namespace

bool has_parts(const TypePtr& type) {
  const TypePtr plain = underlying(type);
  if (plain->kind != TypeKind::array) return plain->is_record() && !is_wrapper(plain);
  const TypePtr element = underlying(plain->target());
  return element->kind == TypeKind::array || (element->is_record() && !is_wrapper(element));
}

Output record_output(const Object& object, Evaluator& evaluator, bool decodes_unasked) {
  const TypePtr type = evaluator.types().complete(object.type, object.span);
  const std::uint64_t size = size_of(type);
  RecordDescriber describer(object, evaluator, decodes_unasked);
  if (size == 0)
    fail(object.span, fmt::format("'{}' has no fixed size", object.name),
         "name a member or an element");
  if (size > kMaxRecordSize)
    describer.refuse(
        fmt::format("has {} bytes, and the most for one value is {}", size, kMaxRecordSize));
  schema::Value described;
  describer.add_parts(described, {.type = type, .span = object.span}, 1);

  Output output{.display = described.display, .members = std::move(described.members)};
  if (object.is_in_memory()) {
    output.shape = block_shape(size);
    output.source = object.address();
  } else {
    output.operands = words_in(object, size);
    output.shape = {.kind = Shape::Kind::words,
                    .length = static_cast<unsigned>(output.operands.size())};
  }
  return output;
}

}  // namespace probe
