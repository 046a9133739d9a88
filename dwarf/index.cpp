#include "dwarf/index.h"

#include <algorithm>

#include "dwarf/name_cache.h"
#include "dwarf/name_sieve.h"
#include "dwarf/walked_names.h"

namespace dwarf {
namespace {

constexpr std::size_t slot(NameKind kind) {
  return static_cast<std::size_t>(kind);
}

}  // namespace

std::string_view without_template_arguments(std::string_view name) {
  if (!name.ends_with('>') && !name.ends_with(']')) return name;
  const char open = name.back() == '>' ? '<' : '[';  // Go uses brackets.
  unsigned depth = 0;
  for (std::size_t at = name.size(); at-- > 1;) {
    if (name[at] == name.back()) ++depth;
    if (name[at] != open || --depth > 0) continue;
    const std::string_view stem = name.substr(0, name[at - 1] == ' ' ? at - 1 : at);
    return stem.ends_with("operator") ? name : stem;
  }
  return name;
}

Index::Index(Units& units, Method method) : units_(units), method_(method) {}

Index::~Index() = default;

const NameList& Index::scanned(NameKind kind, std::string_view name) {
  std::optional<NameList>& list = scanned_[slot(kind)];
  if (list && list->covers(name)) return *list;
  strings_ = debug_section(units_.file(), "str");
  if (method_ == Method::fast) {
    const bool is_first_name = !list;
    return list.emplace(scan_with_cache(units_.file(), kind, is_first_name ? name : ""));
  }
  list.emplace();
  std::size_t header = 0;
  for (Dwarf_Off at = 0, next = 0;
       dwarf_nextcu(units_.file().dwarf(), at, &next, &header, nullptr, nullptr, nullptr) == 0;
       at = next) {
    list->other_units.push_back(at + header);
  }
  return *list;
}

std::string_view Index::name_of(const NameList& list, std::uint32_t name) const {
  const std::string_view pool = (name & NameList::kInline) != 0 ? list.inline_names : strings_;
  const std::string_view rest =
      pool.substr(std::min<std::size_t>(name & ~NameList::kInline, pool.size()));
  return rest.substr(0, rest.find('\0'));
}

std::vector<std::uint32_t> Index::scanned_dies(NameKind kind, std::string_view name) {
  const NameList& list = scanned(kind, name);
  std::vector<std::uint32_t> dies;
  if (list.entries.empty() || name.empty()) return dies;
  std::vector<std::uint32_t> places = places_of(name, strings_);
  for (const std::uint32_t place : places_of(name, list.inline_names))
    places.push_back(place | NameList::kInline);
  // Most entries are turned away by one bit, since branches on the names are not predictable.
  constexpr std::uint32_t kFilterSize = 1 << 16;
  std::vector<bool> maybe(kFilterSize);
  for (const std::uint32_t place : places) maybe[place % kFilterSize] = true;
  for (const NameList::Entry& entry : list.entries) {
    if (maybe[entry.name % kFilterSize] && std::ranges::binary_search(places, entry.name)) {
      dies.push_back(entry.die);
    }
  }
  return dies;
}

WalkedNames& Index::walked() {
  if (walked_) return *walked_;
  // Every list has the same units here.
  const auto known =
      std::ranges::find_if(scanned_, [](const auto& each) { return each.has_value(); });
  const NameList& list = known == scanned_.end() ? scanned(NameKind::function) : **known;
  walked_ = std::make_unique<WalkedNames>(units_, list.other_units, method_ == Method::fast);
  return *walked_;
}

std::vector<Die> Index::find(NameKind kind, std::string_view name, std::size_t limit) {
  std::vector<Die> found;
  for (const std::uint32_t offset : scanned_dies(kind, name)) {
    if (found.size() < limit) found.push_back(units_.die_at(offset));
  }
  if (found.size() == limit || scanned(kind, name).other_units_lack_it) return found;
  for (const Instance& each : walked().find(kind, name, limit - found.size()))
    found.push_back(each.die);
  return found;
}

std::vector<std::string_view> Index::names(NameKind kind) {
  const NameList& list = scanned(kind);
  std::vector<bool> seen(strings_.size());
  std::vector<std::string_view> all;
  for (const NameList::Entry& entry : list.entries) {
    if (entry.name < seen.size() && seen[entry.name]) continue;
    if (entry.name < seen.size()) seen[entry.name] = true;
    all.push_back(name_of(list, entry.name));
  }
  std::ranges::copy(walked().names(kind), std::back_inserter(all));
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

void Index::add_instances(const Die& definition, std::vector<Instance>& found) {
  if (definition.has_code()) {  // A function that has copies gets an entry without code.
    found.push_back({definition, definition});
    return;
  }
  const Die unit = definition.unit();
  const auto [copies, is_new] = copies_.try_emplace(unit.id());
  if (is_new) {
    for (const Instance& each : instances_in(unit))
      copies->second.emplace(each.die.origin().id(), each);
  }
  const auto [begin, end] = copies->second.equal_range(definition.id());
  for (auto copy = begin; copy != end; ++copy) found.push_back(copy->second);
}

std::vector<Instance> Index::instances(std::string_view name) {
  std::vector<Instance> found;
  for (const std::uint32_t offset : scanned_dies(NameKind::function, name)) {
    add_instances(units_.die_at(offset), found);
  }
  if (!scanned(NameKind::function, name).other_units_lack_it)
    std::ranges::copy(walked().find(NameKind::function, name), std::back_inserter(found));
  return found;
}

std::map<std::string_view, std::vector<Instance>> Index::instances_if(
    const std::function<bool(std::string_view)>& is_wanted) {
  std::map<std::string_view, std::vector<Instance>> found;
  const NameList& list = scanned(NameKind::function);
  for (const NameList::Entry& entry : list.entries) {
    const std::string_view name = name_of(list, entry.name);
    if (is_wanted(name)) add_instances(units_.die_at(entry.die), found[name]);
  }
  for (const std::string_view name : walked().names(NameKind::function)) {
    if (is_wanted(name))
      std::ranges::copy(walked().find(NameKind::function, name), std::back_inserter(found[name]));
  }
  std::erase_if(found, [](const auto& each) { return each.second.empty(); });
  return found;
}

std::string Index::qualified_name(const Die& die) {
  if (die.is_in_c()) return std::string(die.name());
  return std::string(walked().scope_of(die.declaration())) + std::string(die.name());
}

}  // namespace dwarf
