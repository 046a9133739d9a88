#include "dwarf/die.h"

#include <fmt/core.h>

#include "base/error.h"

namespace dwarf {
namespace {

Die follow(Dwarf_Attribute* attribute) {
  Dwarf_Die target;
  if (attribute == nullptr) return {};
  if (dwarf_formref_die(attribute, &target) == nullptr) fail_damaged(dwarf_errmsg(-1));
  return Die(target);
}

Die last_of_chain(Die die, unsigned attribute) {
  for (unsigned depth = 0; depth < kMaxDepth; ++depth) {
    const Die next = die.own_reference(attribute);
    if (!next) return die;
    die = next;
  }
  fail_damaged("an entry is its own origin");
}

}  // namespace

void fail_damaged(std::string_view problem) {
  throw base::Error({.message = fmt::format("the debuginfo is damaged or incomplete: {}", problem),
                     .hint = "install or build it again"});
}

int Die::tag() const {
  return *this ? dwarf_tag(&raw_) : 0;
}

std::string_view Die::linkage_name() const {
  const std::string_view name = text(DW_AT_linkage_name);
  return name.empty() ? text(DW_AT_MIPS_linkage_name) : name;
}

bool Die::has_own(unsigned attribute) const {
  return dwarf_hasattr(raw(), attribute) != 0;
}

bool Die::flag(unsigned attribute) const {
  Dwarf_Attribute found;
  bool value = false;
  return dwarf_formflag(dwarf_attr_integrate(raw(), attribute, &found), &value) == 0 && value;
}

std::string_view Die::text(unsigned attribute) const {
  Dwarf_Attribute found;
  const char* value = dwarf_formstring(dwarf_attr_integrate(raw(), attribute, &found));
  return value == nullptr ? std::string_view() : value;
}

std::optional<std::uint64_t> Die::number(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(raw(), attribute, &found), &value) != 0) {
    return std::nullopt;
  }
  return value;
}

Die Die::reference(unsigned attribute) const {
  Dwarf_Attribute found;
  return follow(dwarf_attr_integrate(raw(), attribute, &found));
}

Die Die::own_reference(unsigned attribute) const {
  Dwarf_Attribute found;
  return follow(dwarf_attr(raw(), attribute, &found));
}

unsigned Die::declared_line() const {
  return static_cast<unsigned>(number(DW_AT_decl_line).value_or(0));
}

Die Die::origin() const {
  return last_of_chain(*this, DW_AT_abstract_origin);
}

Die Die::declaration() const {
  return last_of_chain(origin(), DW_AT_specification);
}

Die Die::unit() const {
  Dwarf_Die unit;
  return dwarf_diecu(raw(), &unit, nullptr, nullptr) == nullptr ? Die() : Die(unit);
}

bool Die::is_in_c() const {
  const int language = dwarf_srclang(unit().raw());
  return language == DW_LANG_C11 || language == DW_LANG_C99 || language == DW_LANG_C89;
}

std::vector<elf::Range> Die::ranges() const {
  std::vector<elf::Range> result;
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(raw(), next, &base, &begin, &end)) > 0;) {
    if (begin < end) result.push_back({begin, end});
  }
  return result;
}

bool Die::contains(std::uint64_t address) const {
  return dwarf_haspc(raw(), address) > 0;
}

std::optional<std::uint64_t> Die::entry() const {
  Dwarf_Addr address = 0;
  if (dwarf_entrypc(raw(), &address) == 0) return address;
  const std::vector<elf::Range> all = ranges();
  return all.empty() ? std::nullopt : std::optional(all.front().begin);
}

Die::Iterator Die::begin() const {
  Dwarf_Die child;
  return Iterator(dwarf_child(raw(), &child) == 0 ? Die(child) : Die());
}

Die::Iterator& Die::Iterator::operator++() {
  Dwarf_Die next;
  const int status = dwarf_siblingof(current_.raw(), &next);
  if (status < 0) fail_damaged(dwarf_errmsg(-1));
  current_ = status == 0 ? Die(next) : Die();
  return *this;
}

}  // namespace dwarf
