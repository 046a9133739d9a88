#include "dwarf/forms.h"

#include "dwarf/cursor.h"

namespace dwarf {
namespace {

/// What the next byte of a table of abbreviations belongs to.
enum Part : std::uint8_t {
  kCode,
  kLongCode,
  kTag,
  kChildren,
  kAttribute,
  kForm,
  kConstant,
  kEnd,
  kNotPlain,
  kParts
};

constexpr Part after(Part part, std::size_t byte) {
  const bool goes_on = byte >= 0x80;
  switch (part) {
    case kCode:
      return byte == 0 ? kEnd : goes_on ? kLongCode : kTag;
    case kLongCode:
      return goes_on ? kLongCode : kTag;
    case kTag:
      return goes_on ? kTag : kChildren;
    case kChildren:
      return kAttribute;
    case kAttribute:
      return goes_on ? kAttribute : kForm;
    case kForm:
      if (byte == 0) return kCode;
      if (byte == DW_FORM_implicit_const) return kConstant;
      return form_size(byte) == kForeign ? kNotPlain : kAttribute;
    case kConstant:
      return goes_on ? kConstant : kAttribute;
    default:
      return part;
  }
}

/// The word of a byte has six bits for each part, which say where the next part's bits lie. So a
/// step is one shift, and waits for no load and no branch.
constexpr unsigned kBits = 6;
constexpr auto kSteps = [] {
  std::array<std::uint64_t, 256> steps{};
  for (std::size_t byte = 0; byte < steps.size(); ++byte) {
    for (unsigned part = 0; part < kParts; ++part)
      steps[byte] |= std::uint64_t{after(static_cast<Part>(part), byte)} * kBits << part * kBits;
  }
  return steps;
}();

}  // namespace

std::optional<std::uint64_t> find_in_plain_table(std::string_view section, std::uint64_t offset,
                                                 std::uint64_t code) {
  const std::uint64_t first_byte = code < 0x80 ? code : 0x80 | (code & 0x7f);
  std::optional<std::uint64_t> found;
  std::uint64_t state = std::uint64_t{kCode} * kBits;
  for (; offset < section.size() && state < std::uint64_t{kEnd} * kBits; ++offset) {
    const auto byte = static_cast<std::uint8_t>(section[offset]);
    // The state is zero at a code. One comparison, which is nearly always false, tests both.
    if ((state << 8 | byte) == first_byte && Cursor(section, offset).uleb() == code) found = offset;
    state = kSteps[byte] >> state & 63;
  }
  return state == std::uint64_t{kEnd} * kBits ? found : std::nullopt;
}

}  // namespace dwarf
