#pragma once
#include <dwarf.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// The forms of attribute values that the scanner can skip.
namespace dwarf {

constexpr int kVariable = -1;
constexpr int kForeign = -2;

/// The size of a value in 32-bit DWARF for a 64-bit machine. kForeign is for forms that lead out of
/// the unit, and unknown ones.
constexpr int form_size(std::uint64_t form) {
  switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
      return 0;
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
      return 1;
    case DW_FORM_data2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
      return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
      return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
      return 4;
    case DW_FORM_data8:
    case DW_FORM_addr:
      return 8;
    case DW_FORM_data16:
      return 16;
    case DW_FORM_string:
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_exprloc:
    case DW_FORM_block:
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
      return kVariable;
    default:
      return kForeign;
  }
}

inline constexpr auto kFormSizes = [] {
  std::array<std::int8_t, 64> sizes{};
  for (std::size_t form = 0; form < sizes.size(); ++form) {
    sizes[form] = static_cast<std::int8_t>(form_size(form));
  }
  return sizes;
}();

/// Where the abbreviation `code` starts in the table at `offset` of .debug_abbrev. Nothing if it is
/// missing, or the table is cut short or has a kForeign form. It is much quicker than decoding.
[[nodiscard]] std::optional<std::uint64_t> find_in_plain_table(std::string_view section,
                                                               std::uint64_t offset,
                                                               std::uint64_t code);

}  // namespace dwarf
