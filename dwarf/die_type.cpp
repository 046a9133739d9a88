#include "dwarf/die_type.h"

#include "dwarf/location.h"
#include "dwarf/scopes.h"

namespace dwarf {
namespace {

std::vector<Die> dimensions_of(const Die& array) {
  std::vector<Die> dimensions;
  for (const Die& child : array) {
    if (child.tag() == DW_TAG_subrange_type) dimensions.push_back(child);
  }
  return dimensions;
}

/// Nothing for a virtual base class, whose place is computed.
std::optional<std::uint64_t> byte_offset_of(const Die& member) {
  if (!member.has_own(DW_AT_data_member_location)) return 0;
  if (const auto number = member.number(DW_AT_data_member_location)) return number;
  const auto location = location_at(member, DW_AT_data_member_location, {});
  if (!location || location->expression.size() != 1 ||
      location->expression[0].code != DW_OP_plus_uconst) {
    return std::nullopt;
  }
  return location->expression[0].number;
}

/// What a pointer into x86's GS segment leads to. Since Linux 6.15, gcc knows the kernel's per-CPU
/// pointers as such.
class PerCpuType : public Type {
 public:
  static constexpr std::uint64_t kAddressClass = 2;

  explicit PerCpuType(TypePtr plain) : plain_(std::move(plain)) {
    kind = Kind::qualified;
    name = "__percpu";
  }
  [[nodiscard]] TypePtr target() const override { return plain_; }

 private:
  TypePtr plain_;
};

class DieType : public Type {
 public:
  /// An array of several dimensions is one entry, and one type for each of them.
  DieType(const Die& die, Index& index, std::size_t dimension = 0);

  [[nodiscard]] TypePtr target() const override;
  [[nodiscard]] std::vector<Member> members() const override;
  [[nodiscard]] std::vector<Enumerator> enumerators() const override;

 private:
  void describe_number();
  void qualify(std::string_view word) {
    kind = Kind::qualified;
    name = word;
  }

  Die die_;
  Index& index_;
  std::size_t dimension_;
};

DieType::DieType(const Die& die, Index& index, std::size_t dimension)
    : die_(die), index_(index), dimension_(dimension) {
  name = die.name();
  size = die.number(DW_AT_byte_size).value_or(0);
  switch (const int tag = die.tag()) {
    case DW_TAG_base_type:
      describe_number();
      break;
    case DW_TAG_enumeration_type:
      describe_number();
      kind = Kind::enumeration;
      is_complete = size != 0;
      break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      kind = tag == DW_TAG_pointer_type ? Kind::pointer : Kind::reference;
      size = 8;
      break;
    case DW_TAG_array_type: {
      kind = die.flag(DW_AT_GNU_vector) ? Kind::floating : Kind::array;
      const std::vector<Die> dimensions = dimensions_of(die);
      if (dimension >= dimensions.size()) break;
      length = dimensions[dimension].number(DW_AT_count);
      if (const auto last = dimensions[dimension].number(DW_AT_upper_bound)) length = *last + 1;
      break;
    }
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
      kind = tag == DW_TAG_union_type ? Kind::union_ : Kind::structure;
      is_complete = !die.has_own(DW_AT_declaration);
      if (!name.empty()) name = index.qualified_name(die);
      break;
    case DW_TAG_subroutine_type:
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
      kind = Kind::function;
      break;
    case DW_TAG_typedef:
      kind = Kind::alias;
      break;
    case DW_TAG_const_type:
      qualify("const");
      break;
    case DW_TAG_volatile_type:
      qualify("volatile");
      break;
    case DW_TAG_restrict_type:
      qualify("restrict");
      break;
    case DW_TAG_atomic_type:
      qualify("_Atomic");
      break;
    default:
      kind = Kind::other;
  }
}

void DieType::describe_number() {
  // An enum may leave its sign to the type beneath it.
  Die number = die_;
  for (unsigned depth = 0; number && !number.has_own(DW_AT_encoding) && depth < kMaxDepth;
       ++depth) {
    number = number.reference(DW_AT_type);
  }
  switch (number.number(DW_AT_encoding).value_or(DW_ATE_signed)) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
      is_signed = true;
      [[fallthrough]];
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_address:
    case DW_ATE_UTF:
      kind = Kind::integer;
      break;
    case DW_ATE_boolean:
      kind = Kind::boolean;
      break;
    default:
      kind = Kind::floating;
  }
}

TypePtr DieType::target() const {
  if (kind == Kind::array && dimension_ + 1 < dimensions_of(die_).size()) {
    return std::make_shared<DieType>(die_, index_, dimension_ + 1);
  }
  TypePtr plain = to_type(die_.reference(DW_AT_type), index_);
  if (kind == Kind::pointer && die_.number(DW_AT_address_class) == PerCpuType::kAddressClass)
    return std::make_shared<PerCpuType>(std::move(plain));
  return plain;
}

std::vector<Member> DieType::members() const {
  std::vector<Member> all;
  if (kind == Kind::function) {
    for (const Die& variable : variables_in(die_)) {
      if (variable.tag() != DW_TAG_formal_parameter) continue;
      all.push_back(
          {std::string(variable.name()), to_type(variable.reference(DW_AT_type), index_)});
    }
    return all;
  }
  for (const Die& child : die_) {
    const int tag = child.tag();
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || child.has_own(DW_AT_declaration))
      continue;
    const auto offset = byte_offset_of(child);
    if (!offset) continue;
    Member member{std::string(child.name()), to_type(child.reference(DW_AT_type), index_),
                  *offset * 8 + child.number(DW_AT_data_bit_offset).value_or(0),
                  static_cast<unsigned>(child.number(DW_AT_bit_size).value_or(0))};
    // Before DWARF 5, the offset counts from the high end of a storage unit, and may be negative.
    if (const auto from_top = child.number(DW_AT_bit_offset)) {
      const std::uint64_t unit = child.number(DW_AT_byte_size).value_or(size_of(member.type));
      member.bit_offset += unit * 8 - *from_top - member.bit_size;
    }
    all.push_back(std::move(member));
  }
  return all;
}

std::vector<Enumerator> DieType::enumerators() const {
  std::vector<Enumerator> all;
  for (const Die& child : die_) {
    const auto number = child.number(DW_AT_const_value);
    if (child.tag() != DW_TAG_enumerator || !number) continue;
    all.push_back({std::string(child.name()), static_cast<std::int64_t>(*number)});
  }
  return all;
}

}  // namespace

TypePtr to_type(const Die& die, Index& index) {
  if (!die) return void_type();
  const Die in_type_unit = die.own_reference(DW_AT_signature);
  return std::make_shared<DieType>(in_type_unit ? in_type_unit : die, index);
}

}  // namespace dwarf
