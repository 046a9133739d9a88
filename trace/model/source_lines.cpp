#include "trace/model/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/core.h>

#include <algorithm>

namespace trace::model {
namespace {

constexpr std::size_t kMaxNesting = 256;

std::string_view view(const char* text) {
  return text != nullptr ? text : "";
}

Dwarf_Word number(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

/// Adds the inlined calls under `parent` that hold `address`, outermost first. False if no child
/// does.
bool find_calls(Dwarf_Die& parent, Dwarf_Addr address, std::size_t depth,
                std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  if (depth > kMaxNesting || dwarf_child(&parent, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_namespace && find_calls(child, address, depth + 1, calls)) return true;
    const bool is_code =
        tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
    if (!is_code || dwarf_haspc(&child, address) <= 0) continue;
    if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
    find_calls(child, address, depth + 1, calls);
    return true;
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

}  // namespace

std::string SourceLine::text() const {
  return fmt::format("{}:{}", file.substr(file.rfind('/') + 1), line);
}

SourceLines::Known& SourceLines::know(const Image& image) {
  const auto [entry, is_new] = images_.try_emplace(&image);
  // clang leaves out .debug_aranges, so the units' own ranges are read.
  Dwarf_Die unit;
  for (Dwarf_CU* cursor = nullptr;
       is_new && dwarf_get_units(image.debug_file->dwarf(), cursor, &cursor, nullptr, nullptr,
                                 &unit, nullptr) == 0;) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;) {
      if (start < end) entry->second.units[end] = {start, dwarf_dieoffset(&unit)};
    }
  }
  return entry->second;
}

const std::vector<SourceLine>& SourceLines::at(const Image& image, std::uint64_t address) {
  const std::optional<std::uint64_t> linked = image.link_address(address);
  return linked ? at_link_address(image, *linked) : none_;
}

const std::vector<SourceLine>& SourceLines::at_link_address(const Image& image,
                                                            std::uint64_t address) {
  if (!image.debug_file) return none_;
  Known& known = know(image);
  const auto [entry, is_new] = known.lines.try_emplace(address);
  std::vector<SourceLine>& lines = entry->second;
  if (!is_new) return lines;
  const auto range = known.units.upper_bound(address);
  Dwarf_Die unit;
  if (range == known.units.end() || range->second.start > address ||
      dwarf_offdie(image.debug_file->dwarf(), range->second.die_offset, &unit) == nullptr) {
    return lines;
  }
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  Dwarf_Files* files = nullptr;
  int line = 0;
  if (dwarf_lineno(row, &line) != 0 || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return lines;
  Dwarf_Attribute attribute;
  const std::string_view folder =
      view(dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute)));
  lines.push_back(
      {view(dwarf_linesrc(row, nullptr, nullptr)), folder, static_cast<unsigned>(line)});
  std::vector<Dwarf_Die> calls;
  find_calls(unit, address, 0, calls);
  std::ranges::reverse(calls);
  for (Dwarf_Die& call : calls) {
    const std::string_view name = view(dwarf_diename(&call));
    lines.back().inlined = &known.inlined.try_emplace(name, Symbol{.name = name}).first->second;
    lines.push_back({view(dwarf_filesrc(files, number(call, DW_AT_call_file), nullptr, nullptr)),
                     folder, static_cast<unsigned>(number(call, DW_AT_call_line))});
  }
  return lines;
}

}  // namespace trace::model
