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

/// Set in each byte of a LEB128 number but its last.
constexpr std::uint64_t kGoesOn = 0x80;

constexpr Part after(Part part, std::size_t byte) {
  const bool goes_on = byte >= kGoesOn;
  switch (part) {
    case kCode:
      if (byte == 0) return kEnd;
      return goes_on ? kLongCode : kTag;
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

// find_in_plain_table() is a state machine that takes a step for each byte. With a table of
// after(part, byte), each step would wait for a load whose address the step before has to give.
//
// So the table has one word for each byte, which can be loaded ahead, and that word holds the next
// state for all states, six bits apiece. A state is the position of its own six bits, which makes a
// step one shift: state = word >> state & 63.
constexpr unsigned kStateBits = 6;
constexpr std::uint64_t kStateMask = (1 << kStateBits) - 1;

constexpr std::uint64_t state_of(Part part) {
  return std::uint64_t{part} * kStateBits;
}

constexpr auto kSteps = [] {
  std::array<std::uint64_t, 256> steps{};
  for (std::size_t byte = 0; byte < steps.size(); ++byte) {
    for (unsigned index = 0; index < kParts; ++index) {
      const auto part = static_cast<Part>(index);
      steps[byte] |= state_of(after(part, byte)) << state_of(part);
    }
  }
  return steps;
}();

}  // namespace

std::optional<std::uint64_t> find_in_plain_table(std::string_view section, std::uint64_t offset,
                                                 std::uint64_t code) {
  const std::uint64_t first_byte = code < kGoesOn ? code : kGoesOn | code % kGoesOn;
  std::optional<std::uint64_t> found;
  std::uint64_t state = state_of(kCode);
  for (; offset < section.size() && state < state_of(kEnd); ++offset) {
    const auto byte = static_cast<std::uint8_t>(section[offset]);
    // The state is zero at a code. One comparison, which is nearly always false, tests both.
    if ((state << 8 | byte) == first_byte && Cursor(section, offset).uleb() == code) found = offset;
    state = kSteps[byte] >> state & kStateMask;
  }
  return state == state_of(kEnd) ? found : std::nullopt;
}

}  // namespace dwarf
