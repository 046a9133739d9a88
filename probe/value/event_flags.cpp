#include "probe/value/event_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "tracefs/tracefs.h"

namespace probe {
namespace {

/// Reads the masks of a format, such as "(( gfp_t)(0x400u|((1UL) << (___GFP_IO_BIT))))". They are
/// what macros expand to, so each operation has its own parentheses, and no precedence is needed.
class MaskReader {
 public:
  explicit MaskReader(Target& kernel) : kernel_(kernel) {}

  /// Nothing if it has anything else than numbers, enumerators, casts and operations on bits.
  std::optional<std::uint64_t> read(std::string_view text) {
    rest_ = text;
    const std::optional<std::uint64_t> mask = operations();
    return base::trim(rest_).empty() ? mask : std::nullopt;
  }

 private:
  bool take(std::string_view token) {
    rest_ = base::trim(rest_);
    const bool is_there = rest_.starts_with(token);
    if (is_there) rest_.remove_prefix(token.size());
    return is_there;
  }

  bool take_cast() {
    const std::size_t end = rest_.find(')');
    const std::vector<std::string_view> words = base::words(rest_.substr(0, end));
    if (end == std::string_view::npos || words.empty() ||
        !std::ranges::all_of(words, base::is_identifier))
      return false;
    const std::string_view after = base::trim(rest_.substr(end + 1));
    if (after.empty() || (after[0] != '(' && std::isalnum(after[0]) == 0 && after[0] != '_'))
      return false;
    rest_ = after;
    return true;
  }

  std::optional<std::uint64_t> enumerator(const std::string& name) {
    if (!enumerators_.contains(name) && kernel_.types() != nullptr) {
      const dwarf::TypePtr type = kernel_.types()->find_enum_with(name);
      for (const dwarf::Enumerator& each :
           type ? type->enumerators() : std::vector<dwarf::Enumerator>())
        enumerators_[each.name] = each.number;
    }
    return enumerators_[name];
  }

  std::optional<std::uint64_t> operand() {
    if (take("~")) {
      const std::optional<std::uint64_t> inner = operand();
      return inner ? std::optional(~*inner) : std::nullopt;
    }
    if (take("(")) {
      if (take_cast()) return operand();
      const std::optional<std::uint64_t> inner = operations();
      return take(")") ? inner : std::nullopt;
    }
    std::string_view word = rest_.substr(0, rest_.find_first_of(" ()|&<"));
    rest_.remove_prefix(word.size());
    if (base::is_identifier(word)) return enumerator(std::string(word));
    word = word.substr(0, word.find_first_of("uUlL"));
    if (word.starts_with("0x")) return base::parse_integer<std::uint64_t>(word.substr(2), 16);
    return base::parse_integer<std::uint64_t>(word, word.starts_with('0') ? 8 : 10);
  }

  /// A chain of one operator.
  std::optional<std::uint64_t> operations() {
    std::optional<std::uint64_t> result = operand();
    for (const auto& [token, op] :
         {std::pair("|", Operator::bit_or), std::pair("&", Operator::bit_and),
          std::pair("<<", Operator::shl)}) {
      if (!take(token)) continue;
      do {
        const std::optional<std::uint64_t> right = operand();
        result = result && right ? apply(op, *result, *right) : std::nullopt;
      } while (result && take(token));
      break;
    }
    return result;
  }

  Target& kernel_;
  std::string_view rest_;
  std::map<std::string, std::optional<std::uint64_t>> enumerators_;
};

/// The flags that start with `prefix`, of the first __print_flags(VALUE, "|", {MASK, "NAME"}, ...)
/// that has any.
std::vector<schema::Enumerator> printed_flags(std::string_view format, std::string_view prefix,
                                              Target& kernel) {
  constexpr std::string_view kCall = "__print_flags(";
  std::vector<schema::Enumerator> flags;
  MaskReader reader(kernel);
  for (std::size_t at = format.find(kCall); at != std::string_view::npos && flags.empty();
       at = format.find(kCall, at + 1)) {
    std::string_view rest = format.substr(std::min(format.find('{', at), format.size()));
    while (rest.starts_with('{')) {
      const std::string_view item = rest.substr(1, rest.find('}') - 1);
      rest = rest.substr(std::min(rest.find_first_not_of(", ", item.size() + 2), rest.size()));
      const std::vector<std::string_view> parts = base::split(item, '"');
      if (parts.size() != 3 || !parts[1].starts_with(prefix) || !base::is_identifier(parts[1]))
        continue;
      const std::optional<std::uint64_t> mask =
          reader.read(parts[0].substr(0, parts[0].rfind(',')));
      if (mask.value_or(0) != 0)
        flags.push_back({std::string(parts[1]), static_cast<std::int64_t>(*mask)});
    }
  }
  return flags;
}

std::string format_file(const tracefs::Tracefs& tracefs, const schema::EventName& event) {
  return tracefs.read(fmt::format("events/{}/{}/format", event.group, event.name));
}

}  // namespace

std::vector<schema::Enumerator> flags_in_event(const schema::EventName& event, Target& kernel) try {
  if (!kernel.is_running()) return {};
  return printed_flags(format_file(tracefs::Tracefs::find(), event), "", kernel);
} catch (const base::Error&) {
  return {};
}

std::vector<schema::Enumerator> flags_in_any_event(std::string_view prefix, Target& kernel) try {
  if (!kernel.is_running()) return {};
  const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  for (const schema::EventName& event : tracefs.events()) {
    if (event.group == "syscalls") continue;
    std::vector<schema::Enumerator> flags =
        printed_flags(format_file(tracefs, event), prefix, kernel);
    if (!flags.empty()) return flags;
  }
  return {};
} catch (const base::Error&) {
  return {};
}

}  // namespace probe
