#include "why/frame_structs.h"

#include <algorithm>

#include "dwarf/location.h"

namespace why {
namespace {

/// The operand of an attribute that is this one operation throughout.
std::optional<std::int64_t> sole_operand(const dwarf::Die& die, unsigned attribute, unsigned code) {
  const std::optional<dwarf::Location> location = dwarf::location_at(die, attribute, {});
  if (!location || location->expression.size() != 1 || location->expression[0].code != code)
    return std::nullopt;
  return static_cast<std::int64_t>(location->expression[0].number);
}

}  // namespace

std::vector<FrameStructs::Extent> FrameStructs::read() const {
  if (!function_ || !sole_operand(function_, DW_AT_frame_base, DW_OP_call_frame_cfa)) return {};
  std::vector<Extent> extents;
  for (std::vector<dwarf::Die> scopes = {function_}; !scopes.empty();) {
    const dwarf::Die scope = scopes.back();
    scopes.pop_back();
    for (const dwarf::Die& child : scope) {
      if (child.tag() == DW_TAG_lexical_block || child.tag() == DW_TAG_inlined_subroutine)
        scopes.push_back(child);
      if (child.tag() != DW_TAG_variable) continue;
      const std::optional<std::int64_t> begin = sole_operand(child, DW_AT_location, DW_OP_fbreg);
      const dwarf::TypePtr type = begin ? underlying(debug_info_->type_of(child)) : nullptr;
      if (type && type->is_record())
        extents.push_back({*begin, *begin + static_cast<std::int64_t>(size_of(type))});
    }
  }
  return extents;
}

bool FrameStructs::include(std::int64_t offset) const {
  if (!extents_) extents_ = read();
  return std::ranges::any_of(
      *extents_, [&](const Extent& each) { return each.begin <= offset && offset < each.end; });
}

}  // namespace why
