#include "dwarf/location.h"

#include <gelf.h>

#include "dwarf/cursor.h"

namespace dwarf {
namespace {

constexpr unsigned kMaxNesting = 4;

std::string_view block_of(Dwarf_Attribute* attribute) {
  Dwarf_Block block;
  if (dwarf_formblock(attribute, &block) != 0) return {};
  return {reinterpret_cast<const char*>(block.data), block.length};
}

Expression convert(Dwarf_Attribute* attribute, const Dwarf_Op* ops, std::size_t count,
                   unsigned nesting = 0) {
  if (nesting > kMaxNesting) fail_damaged("entry values nest too deeply");
  Expression expression;
  for (const Dwarf_Op* op = ops; op != ops + count; ++op) {
    Operation& operation =
        expression.emplace_back(Operation{op->atom, op->number, op->number2, op->offset});
    Dwarf_Attribute inner;
    Dwarf_Die die;
    if (dwarf_getlocation_die(attribute, op, &die) == 0) operation.die = Die(die);
    switch (op->atom) {
      case DW_OP_addrx:
      case DW_OP_GNU_addr_index:
        if (dwarf_getlocation_attr(attribute, op, &inner) == 0 &&
            dwarf_formaddr(&inner, &operation.number) == 0) {
          operation.code = DW_OP_addr;
        }
        break;
      case DW_OP_implicit_value:
      case DW_OP_const_type:
      case DW_OP_GNU_const_type:
        if (dwarf_getlocation_attr(attribute, op, &inner) == 0) operation.bytes = block_of(&inner);
        break;
      case DW_OP_entry_value:
      case DW_OP_GNU_entry_value: {
        Dwarf_Op* inner_ops = nullptr;
        std::size_t inner_count = 0;
        if (dwarf_getlocation_attr(attribute, op, &inner) == 0 &&
            dwarf_getlocation(&inner, &inner_ops, &inner_count) == 0) {
          operation.nested = convert(&inner, inner_ops, inner_count, nesting + 1);
        }
        break;
      }
      default:
        break;
    }
  }
  return expression;
}

bool is_list(const Dwarf_Attribute& attribute) {
  return attribute.form == DW_FORM_sec_offset || attribute.form == DW_FORM_loclistx ||
         attribute.form == DW_FORM_data4 || attribute.form == DW_FORM_data8;
}

std::optional<Location> constant_of(const Die& die) {
  Dwarf_Attribute attribute;
  if (dwarf_attr_integrate(die.raw(), DW_AT_const_value, &attribute) == nullptr)
    return std::nullopt;
  if (const auto number = die.number(DW_AT_const_value)) {
    return Location{{{.code = DW_OP_constu, .number = *number}, {.code = DW_OP_stack_value}}};
  }
  const char* text = dwarf_formstring(&attribute);
  const std::string_view bytes = text != nullptr ? text : block_of(&attribute);
  return Location{{{.code = DW_OP_implicit_value, .bytes = bytes}}};
}

/// The numbers that give each entry of the list its first and last view. libdw does not read them.
std::optional<Cursor> views_of(const Die& die) {
  Dwarf_Attribute attribute;
  Dwarf_Word offset = 0;
  Dwarf_Half version = 0;
  std::uint8_t type = 0;
  if (dwarf_formudata(dwarf_attr(die.raw(), DW_AT_GNU_locviews, &attribute), &offset) != 0 ||
      dwarf_cu_info(attribute.cu, &version, &type, nullptr, nullptr, nullptr, nullptr, nullptr) !=
          0) {
    return std::nullopt;
  }
  // In a split unit, gcc counts from the end of the section's header.
  constexpr std::uint64_t kHeaderSize = 12;
  if (version >= 5 && type == DW_UT_split_compile) offset += kHeaderSize;
  Elf* file = dwarf_getelf(dwarf_cu_getdwarf(attribute.cu));
  std::size_t names = 0;
  elf_getshdrstrndx(file, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file, section)) != nullptr;) {
    GElf_Shdr header;
    const char* raw_name = gelf_getshdr(section, &header) == nullptr
                               ? nullptr
                               : elf_strptr(file, names, header.sh_name);
    std::string_view name = raw_name == nullptr ? "" : raw_name;
    if (name.ends_with(".dwo")) name.remove_suffix(4);
    if (!name.ends_with(version >= 5 ? "debug_loclists" : "debug_loc")) continue;
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) break;
    return Cursor({static_cast<const char*>(data->d_buf), data->d_size}, offset);
  }
  return std::nullopt;
}

std::optional<Location> at_address(Dwarf_Attribute* attribute, std::uint64_t address) {
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation_addr(attribute, address, &ops, &count, 1) <= 0 || count == 0) {
    return std::nullopt;
  }
  return Location{convert(attribute, ops, count), is_list(*attribute)};
}

/// An entry of a location list holds from one address up to another, and `views` refines both ends.
/// In "x = 1; x = 2; f();" all three statements may share an address: x is 1 from view 1 there, and
/// 2 from view 2 on. By addresses alone the first of those entries would be empty.
std::optional<Location> at_view(Dwarf_Attribute* attribute, Cursor views,
                                const ProgramPoint& point) {
  using Point = std::pair<std::uint64_t, std::uint64_t>;
  const Point wanted(point.address, *point.view);
  Dwarf_Addr base = 0;
  Point begin;
  Point end;
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  std::ptrdiff_t next = 0;
  while ((next = dwarf_getlocations(attribute, next, &base, &begin.first, &end.first, &ops,
                                    &count)) > 0) {
    begin.second = views.uleb();
    end.second = views.uleb();
    if (begin <= wanted && wanted < end && count > 0) {
      return Location{convert(attribute, ops, count), true};
    }
  }
  if (next == 0) return std::nullopt;
  // libdw stopped at an operation that it does not know. An entry that spans the address is safe.
  Dwarf_Op* earlier = nullptr;
  const bool spans =
      dwarf_getlocation_addr(attribute, point.address - 1, &earlier, &count, 1) > 0 &&
      dwarf_getlocation_addr(attribute, point.address, &ops, &count, 1) > 0 && ops == earlier;
  return spans ? at_address(attribute, point.address) : std::nullopt;
}

}  // namespace

std::optional<Location> location_at(const Die& die, unsigned name, const ProgramPoint& point) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(die.raw(), name, &attribute) == nullptr) {
    if (name != DW_AT_location) return std::nullopt;
    if (auto constant = constant_of(die)) return constant;
    // The copies of a function share its static variables.
    const Die origin = die.origin();
    if (dwarf_attr(origin.raw(), name, &attribute) == nullptr || is_list(attribute)) {
      return std::nullopt;
    }
  }
  // Go writes expressions as short blocks, which libdw refuses. They are encoded alike.
  constexpr unsigned kLongestOneByteLeb128 = 0x7f;
  if (attribute.form == DW_FORM_block1 && *attribute.valp <= kLongestOneByteLeb128)
    attribute.form = DW_FORM_exprloc;
  if (point.view && name == DW_AT_location && is_list(attribute)) {
    if (const auto views = views_of(die)) return at_view(&attribute, *views, point);
  }
  return at_address(&attribute, point.address);
}

std::vector<std::pair<elf::Range, Expression>> location_list(const Die& variable) {
  std::vector<std::pair<elf::Range, Expression>> entries;
  Dwarf_Attribute attribute;
  if (dwarf_attr(variable.raw(), DW_AT_location, &attribute) == nullptr || !is_list(attribute)) {
    return entries;
  }
  Dwarf_Addr base = 0;
  elf::Range range;
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_getlocations(&attribute, next, &base, &range.begin,
                                                           &range.end, &ops, &count)) > 0;) {
    entries.emplace_back(range, convert(&attribute, ops, count));
  }
  return entries;
}

bool has_location_list(const Die& variable) {
  Dwarf_Attribute attribute;
  return dwarf_attr(variable.raw(), DW_AT_location, &attribute) != nullptr && is_list(attribute);
}

}  // namespace dwarf
