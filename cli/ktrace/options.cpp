#include "cli/ktrace/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/text.h"
#include "trace/format/expression.h"

namespace cli::ktrace {
namespace {

/// A positive number times the unit that follows it, if the product is of a sane size.
std::optional<std::uint64_t> parse_quantity(std::string_view text,
                                            const std::map<std::string_view, double>& units) {
  text = base::trim(text);
  double number = 0;
  const char* rest =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr;
  const auto unit = units.find(base::trim({rest, text.end()}));
  if (unit == units.end()) return std::nullopt;
  const double product = std::round(number * unit->second);
  if (!(product >= 1 && product < 1e15)) return std::nullopt;
  return static_cast<std::uint64_t>(product);
}

}  // namespace

Option format_option(bool& json) {
  return {"--format", "text|json", "How to print (default: text)",
          [&json](const std::string& text) {
            json = choose("--format", text, {"text", "json"}) == 1;
          }};
}

Option where_option(std::string names, std::optional<std::string>& condition) {
  const auto take = [&condition](const std::string& text) {
    (void)trace::format::parse_expression(text);  // A mistake is shown in the text as it was typed.
    condition = condition ? fmt::format("({}) && ({})", *condition, text) : text;
  };
  return {std::move(names), "EXPR",
          "Only events for which this holds, such as 'retval < 0'; several must all hold", take};
}

std::vector<Option> join_options(std::initializer_list<std::vector<Option>> lists) {
  std::vector<Option> all;
  for (const std::vector<Option>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<std::string> split_list(const std::vector<std::string>& flags) {
  std::vector<std::string> items;
  for (const std::string& flag : flags) {
    for (const std::string_view item : base::split(flag, ',')) {
      if (!base::trim(item).empty()) items.emplace_back(base::trim(item));
    }
  }
  return items;
}

std::size_t choose(std::string_view flag, std::string_view value,
                   const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, base::trim(value));
  if (found != choices.end()) return found - choices.begin();
  throw UsageError({.message = fmt::format("{} cannot be '{}'", flag, value),
                    .hint = fmt::format("it takes {}", fmt::join(choices, ", "))});
}

void refuse_value(std::string_view flag, std::string_view wanted, std::string_view text) {
  throw UsageError({.message = fmt::format("{} takes {}, not '{}'", flag, wanted, text)});
}

std::uint64_t parse_number(std::string_view flag, std::string_view text, std::uint64_t least,
                           std::uint64_t most) {
  const auto number = base::parse_integer<std::uint64_t>(base::trim(text));
  if (number && *number >= least && *number <= most) return *number;
  refuse_value(flag,
               most >= INT32_MAX ? fmt::format("a whole number from {} up", least)
                                 : fmt::format("a whole number from {} to {}", least, most),
               text);
}

std::uint64_t parse_size(std::string_view flag, std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(letter & 0xff));
  const auto size = parse_quantity(upper, {{"", 1},
                                           {"B", 1},
                                           {"K", 0x1p10},
                                           {"KB", 0x1p10},
                                           {"M", 0x1p20},
                                           {"MB", 0x1p20},
                                           {"G", 0x1p30},
                                           {"GB", 0x1p30}});
  if (!size) refuse_value(flag, "a size such as 512K, 10M or 2G", text);
  return *size;
}

std::chrono::milliseconds parse_duration(std::string_view flag, std::string_view text) {
  const auto length = parse_quantity(
      text, {{"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}});
  constexpr std::uint64_t kCentury = 3'155'760'000'000;  // Clocks count nanoseconds in 64 bits.
  if (!length || *length > kCentury)
    refuse_value(flag, "a time such as 250ms, 30s, 10m or 2h", text);
  return std::chrono::milliseconds(*length);
}

std::uint64_t parse_nanoseconds(std::string_view flag, std::string_view text) {
  const auto length =
      parse_quantity(text, {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}});
  if (!length) refuse_value(flag, "a time with its unit, such as 50us, 10ms or 1s", text);
  return *length;
}

}  // namespace cli::ktrace
