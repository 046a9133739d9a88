#include "probe/value/output.h"

#include <fmt/core.h>

#include <algorithm>

namespace probe {

std::string Shape::spelling() const {
  std::string element = has_user_text ? "ustring" : "string";
  if (kind != Kind::string && kind != Kind::string_array) {
    char letter = 'x';
    if (style == Style::unsigned_decimal) letter = 'u';
    if (style == Style::signed_decimal) letter = 's';
    element = fmt::format("{}{}", letter, 8 * size);
  }
  return length == 0 ? element : fmt::format("{}[{}]", element, length);
}

bool Output::contains(const std::function<bool(const Expr&)>& test) const {
  return source.contains(test) ||
         std::ranges::any_of(operands, [&](const Expr& operand) { return operand.contains(test); });
}

}  // namespace probe
