#include "probe/value/flags.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "base/suggest.h"
#include "base/text.h"
#include "probe/value/event_flags.h"
#include "probe/value/flag_tables.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using Flags = std::vector<schema::Enumerator>;

std::int64_t bit_numbered(std::int64_t number) {
  return static_cast<std::int64_t>(std::uint64_t{1} << number);
}

bool is_single_bit(std::int64_t number) {
  return std::has_single_bit(static_cast<std::uint64_t>(number));
}

/// Whether an enum numbers bits, as 0, 1, 2, 3, 4 do, rather than masks them, as 1, 2, 4, 8 do.
/// Nothing if it may be either.
std::optional<bool> numbers_bits(const std::vector<dwarf::Enumerator>& all) {
  const auto says_so = [](const dwarf::Enumerator& each) {
    return each.name.ends_with("_BIT") || each.name.ends_with("_SHIFT");
  };
  std::set<std::int64_t> values;
  for (const dwarf::Enumerator& each : all) values.insert(each.number);
  if (values.empty()) return std::nullopt;
  const std::int64_t first = *values.begin();
  const std::int64_t last = *values.rbegin();
  const bool fits_word = first >= 0 && last <= 64;  // The last may be their count.
  if (fits_word && 2 * std::ranges::count_if(all, says_so) > std::ssize(all)) return true;
  const bool is_run = fits_word && last - first + 1 == std::ssize(values);
  if (is_run && last > 3 && values.size() > 2) return true;
  if (is_run && first == 0 && last > 0) return std::nullopt;
  values.erase(0);
  if (2 * std::ranges::count_if(values, is_single_bit) >= std::ssize(values)) return false;
  return fits_word ? std::optional(true) : std::nullopt;
}

/// From an enum of BEFORE + NAME + "_BIT" that has `sample`, the flags AFTER + NAME.
Flags from_bit_numbers(Target& kernel, std::string_view sample, std::string_view before,
                       std::string_view after) {
  constexpr std::string_view kSuffix = "_BIT";
  Flags flags;
  const TypePtr type = kernel.types() == nullptr ? nullptr : kernel.types()->find_enum_with(sample);
  if (!type) return flags;
  for (const dwarf::Enumerator& each : type->enumerators()) {
    if (!each.name.starts_with(before) || !each.name.ends_with(kSuffix) || each.number < 0 ||
        each.number > 63)
      continue;
    const std::string name =
        each.name.substr(before.size(), each.name.size() - before.size() - kSuffix.size());
    if (name != "LAST") flags.push_back({std::string(after) + name, bit_numbered(each.number)});
  }
  return flags;
}

/// The kernel's own families, whose names are macros in most versions.
Flags kernel_flags(const std::string& family, Target& kernel) {
  if (family == "GFP_" || family == "__GFP_" || family == "gfp_t") {
    Flags flags = flags_in_event({"kmem", "kmalloc"}, kernel);
    return flags.empty() ? from_bit_numbers(kernel, "___GFP_IO_BIT", "___GFP_", "__GFP_") : flags;
  }
  Flags flags = lasting_kernel_flags(family);
  if (family != "VM_") return flags;
  // The higher bits have several names, by architecture and configuration.
  const Flags numbered = from_bit_numbers(kernel, "VMA_READ_BIT", "VMA_", "VM_");
  if (numbered.empty()) return flags;
  std::erase_if(flags, [&](const schema::Enumerator& flag) {
    return std::ranges::count(numbered, flag) == 0;
  });
  return flags;
}

/// The one enum with values that start so, or null.
TypePtr enum_with_prefix(const Word& prefix, dwarf::TypeSource& source) {
  constexpr std::size_t kMostListed = 4;
  std::set<std::string> covered;
  std::vector<std::string> titles;
  TypePtr found;
  for (const std::string_view name : source.enumerator_names()) {
    if (!name.starts_with(prefix.text) || covered.contains(std::string(name))) continue;
    const TypePtr type = source.find_enum_with(name);
    if (!type) continue;
    found = type;
    for (const dwarf::Enumerator& each : type->enumerators()) covered.insert(each.name);
    titles.push_back(fmt::format("flags({})", type->name.empty() ? name : type->name));
    if (titles.size() == kMostListed) break;
  }
  if (titles.size() > 1) {
    fail(prefix.span, fmt::format("several enums have values that start with {}", prefix.text),
         fmt::format("name one, as in {}", fmt::join(titles, " or ")));
  }
  return found;
}

TypePtr enum_named(const Word& name, const Types& types) {
  if (name.text.ends_with('_')) return nullptr;
  try {
    return types.find_enum(name);
  } catch (const base::Error&) {
    return nullptr;
  }
}

Flags find_flags(const Word& family, Target& target, const Types& types) {
  Flags flags = abi_flags(family.text, target.architecture());
  Target& kernel = target.is_module() ? target.kernel() : target;
  if (flags.empty() && !target.is_program()) flags = kernel_flags(family.text, kernel);
  if (!flags.empty()) return flags;
  if (const TypePtr type = enum_named(family, types)) return flags_of_enum(type, family.span);
  for (Target* holder : {&target, &kernel}) {
    const TypePtr type =
        holder->types() == nullptr ? nullptr : enum_with_prefix(family, *holder->types());
    if (!type) continue;
    flags = flags_of_enum(type, family.span);
    std::erase_if(
        flags, [&](const schema::Enumerator& flag) { return !flag.name.starts_with(family.text); });
    return flags;
  }
  return target.is_program() ? flags : flags_in_any_event(family.text, kernel);
}

}  // namespace

Flags flags_of_enum(const TypePtr& enumeration, const base::Span& span) {
  const std::vector<dwarf::Enumerator> all = enumeration->enumerators();
  const std::optional<bool> are_numbers = numbers_bits(all);
  if (!are_numbers) {
    fail(span,
         fmt::format("it is unclear whether '{}' has masks or the numbers of bits",
                     spell(enumeration)),
         "show the value with :x, or one value's name with :enum(NAME)");
  }
  Flags flags;
  for (const dwarf::Enumerator& each : all) {
    if (!base::is_identifier(each.name) || (*are_numbers && each.number > 63)) continue;
    flags.push_back({each.name, *are_numbers ? bit_numbered(each.number) : each.number});
  }
  // A name for several bits, such as a mask of all, is shown only if they have no names of their
  // own.
  std::stable_partition(flags.begin(), flags.end(),
                        [](const schema::Enumerator& flag) { return is_single_bit(flag.number); });
  return flags;
}

Flags flag_names(const Word& family, Target& target, const Types& types) {
  const auto known = target.known_flags.find(family.text);
  const Flags& flags =
      known != target.known_flags.end()
          ? known->second
          : target.known_flags.emplace(family.text, find_flags(family, target, types))
                .first->second;
  if (!flags.empty()) return flags;
  const std::vector<std::string> families = flag_families();
  const std::string hint = std::ranges::count(families, family.text) > 0
                               ? ""
                               : base::did_you_mean(family.text, families);
  fail(family.span,
       fmt::format("{} names no flags that start with {}", target.title(), family.text),
       hint.empty() ? fmt::format("name an enum, the prefix of its values, or one of {}",
                                  fmt::join(families, " "))
                    : hint);
}

std::vector<std::string> flag_families() {
  std::vector<std::string> families = tabled_families();
  families.emplace_back("GFP_");
  std::ranges::sort(families);
  return families;
}

}  // namespace probe
