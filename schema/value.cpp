#include "schema/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "schema/formula.h"

namespace schema {
namespace {

constexpr std::array<std::string_view, 8> kDisplays = {"plain",  "errno", "bool", "enum",
                                                       "symbol", "ipv4",  "ipv6", "oct"};

bool is_integer_type(std::string_view type) {
  const std::string_view bits = type.substr(1);
  return std::string_view("usx").find(type[0]) != std::string_view::npos &&
         (bits == "8" || bits == "16" || bits == "32" || bits == "64");
}

/// Takes in "KEY" or "KEY=ARGUMENT". False if it is malformed.
bool parse_attribute(std::string_view text, Value& value) {
  const std::string_view key = text.substr(0, text.find('='));
  const std::string_view argument = text.substr(std::min(key.size() + 1, text.size()));
  if (key == "guard") {
    value.guards.emplace_back(argument);
    return base::is_identifier(argument);
  }
  const auto* display = std::ranges::find(kDisplays, key);
  if (display == kDisplays.end()) return false;
  value.display = static_cast<Display>(display - kDisplays.begin());
  if (argument.empty()) return true;
  for (const std::string_view item : base::split(argument, ',')) {
    const std::string_view name = item.substr(0, item.find('='));
    const auto number = base::parse_integer<std::int64_t>(item.substr(item.find('=') + 1));
    if (!number || !base::is_identifier(name)) return false;
    value.enumerators.push_back({std::string(name), *number});
  }
  return true;
}

}  // namespace

std::string to_text(const Value& value) {
  std::string text = value.name;
  if (!value.formula.empty()) text += fmt::format(" {} {}", value.type, value.formula);
  if (value.display != Display::plain) {
    text += fmt::format(" @{}", kDisplays.at(static_cast<std::size_t>(value.display)));
  }
  char separator = '=';
  for (const Enumerator& enumerator : value.enumerators) {
    text += fmt::format("{}{}={}", separator, enumerator.name, enumerator.number);
    separator = ',';
  }
  for (const std::string& guard : value.guards) text += " @guard=" + guard;
  return text;
}

Value parse_value(std::string_view text) {
  const auto malformed = [text] {
    return base::Error({.message = fmt::format("the value '{:.200}' is malformed", text)});
  };
  const std::vector<std::string_view> parts = base::split(text, '@');
  const std::vector<std::string_view> words = base::words(parts.front());
  if (words.empty() || !base::is_identifier(words[0]) || words.size() == 2) throw malformed();
  Value value{.name = std::string(words[0])};
  if (words.size() > 2) {
    if (!is_integer_type(words[1])) throw malformed();
    value.type = words[1];
    value.formula = base::trim(parts.front().substr(words[2].data() - text.data()));
    (void)Formula(value.formula);
  }
  for (std::size_t index = 1; index < parts.size(); ++index) {
    if (!parse_attribute(base::trim(parts[index]), value)) throw malformed();
  }
  return value;
}

}  // namespace schema
