#include "probe/value/output.h"

#include <fmt/core.h>

namespace probe {

std::string Shape::spelling() const {
  std::string element = has_user_text ? "ustring" : "string";
  if (kind == Kind::number || kind == Kind::array) {
    char letter = 'x';
    if (style == Style::unsigned_decimal) letter = 'u';
    if (style == Style::signed_decimal) letter = 's';
    element = fmt::format("{}{}", letter, 8 * size);
  }
  return length == 0 ? element : fmt::format("{}[{}]", element, length);
}

}  // namespace probe
