#include "schema/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "schema/formula.h"

namespace schema {
namespace {

constexpr auto kDisplays = std::to_array<std::string_view>(
    {"plain", "errno", "bool", "enum", "symbol", "ipv4", "ipv6", "oct", "flags", "dev", "path",
     "bytes", "sockaddr", "packet", "struct", "elements"});

bool is_integer_type(std::string_view type) {
  if (type.empty()) return false;
  const std::string_view bits = type.substr(1);
  return std::string_view("usx").find(type[0]) != std::string_view::npos &&
         (bits == "8" || bits == "16" || bits == "32" || bits == "64");
}

bool is_stored_type(std::string_view type) {
  return is_integer_type(type) || type == kTextType;
}

/// "NAME=NUMBER" or "NAME=NUMBER/MASK"
bool parse_enumerator(std::string_view item, Value& value) {
  const std::string_view name = item.substr(0, item.find('='));
  const std::vector<std::string_view> numbers = base::split(item.substr(item.find('=') + 1), '/');
  const auto number = base::parse_integer<std::int64_t>(numbers.front());
  const auto mask = numbers.size() == 2 ? base::parse_integer<std::uint64_t>(numbers[1]) : 0;
  if (!number || !mask || numbers.size() > 2 || !base::is_identifier(name)) return false;
  value.enumerators.push_back({std::string(name), *number, *mask});
  return true;
}

/// Takes in one value's attributes. Those after a "member" are that member's.
class AttributeParser {
 public:
  explicit AttributeParser(Value& value) : open_{&value} {}

  /// "KEY" or "KEY=ARGUMENT". False if it is malformed.
  bool take(std::string_view text);

 private:
  bool take_member(std::string_view argument);

  std::vector<Value*> open_;  // The latest member, after all that enclose it.
  std::size_t members_ = 0;
};

bool AttributeParser::take_member(std::string_view argument) {
  constexpr std::size_t kParts = 7;
  const std::vector<std::string_view> parts = base::split(argument, ',');
  if (parts.size() != kParts || ++members_ > kMaxMembers) return false;
  const auto depth = base::parse_integer<unsigned>(parts[0]);
  const auto offset = base::parse_integer<std::uint16_t>(parts[3]);
  const auto size = base::parse_integer<std::uint16_t>(parts[4]);
  const auto first_bit = base::parse_integer<std::uint8_t>(parts[5]);
  const auto bit_count = base::parse_integer<std::uint8_t>(parts[6]);
  if (!depth || !offset || !size || !first_bit || !bit_count) return false;
  if (*depth == 0 || *depth > open_.size() || *depth > kMaxMemberDepth || *size == 0) return false;
  if (*bit_count != 0 && (*size > 8 || *first_bit + *bit_count > 8 * *size)) return false;
  const std::string name(parts[1]);
  if (name.empty() || !base::is_identifier('_' + name) || !is_stored_type(parts[2])) return false;

  open_.resize(*depth);
  std::vector<Value>& siblings = open_.back()->members;
  siblings.push_back({.name = name,
                      .type = std::string(parts[2]),
                      .position = {*offset, *size, *first_bit, *bit_count}});
  open_.push_back(&siblings.back());
  return true;
}

bool AttributeParser::take(std::string_view text) {
  const std::string_view key = text.substr(0, text.find('='));
  const std::string_view argument = text.substr(std::min(key.size() + 1, text.size()));
  Value& value = *open_.back();
  if (key == "member") return take_member(argument);
  if (key == "list" || key == "be") {
    (key == "list" ? value.position.is_list : value.position.is_big_endian) = true;
    return open_.size() > 1;
  }
  if (key == "guard" || key == "field" || key == "length") {
    if (key == "guard") value.guards.emplace_back(argument);
    if (key == "field") value.field = argument;
    if (key == "length") value.length = argument;
    return open_.size() == 1 && base::is_identifier(argument);
  }
  const auto* display = std::ranges::find(kDisplays, key);
  if (display == kDisplays.end()) return false;
  value.display = static_cast<Display>(display - kDisplays.begin());
  return argument.empty() ||
         std::ranges::all_of(base::split(argument, ','),
                             [&](std::string_view item) { return parse_enumerator(item, value); });
}

void add_display(std::string& text, const Value& value) {
  if (value.display != Display::plain)
    text += fmt::format(" @{}", kDisplays.at(static_cast<std::size_t>(value.display)));
  char separator = '=';
  for (const Enumerator& enumerator : value.enumerators) {
    text += fmt::format("{}{}={}", separator, enumerator.name, enumerator.number);
    if (enumerator.mask != 0) text += fmt::format("/{}", enumerator.mask);
    separator = ',';
  }
}

void add_members(std::string& text, const Value& value, unsigned depth) {
  for (const Value& member : value.members) {
    const Position& at = member.position;
    text += fmt::format(" @member={},{},{},{},{},{},{}", depth, member.name, member.type, at.offset,
                        at.size, at.first_bit, at.bit_count);
    if (at.is_list) text += " @list";
    if (at.is_big_endian) text += " @be";
    add_display(text, member);
    add_members(text, member, depth + 1);
  }
}

}  // namespace

bool Value::operator==(const Value& other) const {
  return to_text(*this) == to_text(other);
}

unsigned version_for(const std::vector<Value>& values) {
  const auto is_new = [](const Value& value) {
    return value.display >= Display::flags || !value.field.empty();
  };
  return std::ranges::any_of(values, is_new) ? kLatestVersion : 1;
}

bool is_known_version(std::string_view version) {
  const unsigned number = base::parse_integer<unsigned>(version).value_or(0);
  return number >= 1 && number <= kLatestVersion;
}

std::string to_text(const Value& value) {
  std::string text = value.name;
  if (!value.type.empty()) text += ' ' + value.type;
  if (!value.formula.empty()) text += ' ' + value.formula;
  add_display(text, value);
  for (const std::string& guard : value.guards) text += " @guard=" + guard;
  if (!value.field.empty()) text += " @field=" + value.field;
  if (!value.length.empty()) text += " @length=" + value.length;
  add_members(text, value, 1);
  return text;
}

Value parse_value(std::string_view text) {
  const auto malformed = [text] {
    return base::Error({.message = fmt::format("the value '{:.200}' is malformed", text)});
  };
  const std::vector<std::string_view> parts = base::split(text, '@');
  const std::vector<std::string_view> words = base::words(parts.front());
  if (words.empty() || !base::is_identifier(words[0])) throw malformed();
  Value value{.name = std::string(words[0])};
  if (words.size() > 1) value.type = words[1];
  if (words.size() > 2) {
    if (!is_integer_type(value.type)) throw malformed();
    value.formula = base::trim(parts.front().substr(words[2].data() - text.data()));
    (void)Formula(value.formula);
  }
  AttributeParser attributes(value);
  for (std::size_t index = 1; index < parts.size(); ++index) {
    if (!attributes.take(base::trim(parts[index]))) throw malformed();
  }
  if (words.size() == 2 && (value.field.empty() || !is_stored_type(value.type))) throw malformed();
  if (!value.formula.empty() && (is_block(value.display) || !value.length.empty()))
    throw malformed();
  return value;
}

}  // namespace schema
