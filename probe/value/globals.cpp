#include "probe/value/globals.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/suggest.h"
#include "probe/value/location.h"

namespace probe {
namespace {

constexpr std::size_t kMostDefinitions = 4096;

/// A library reaches exported data through its table of addresses, since the program may have made
/// the copy that is in use.
std::optional<Piece> through_address_table(std::string_view symbol, const Target& target) {
  const elf::Section* table = target.is_program() ? target.code()->section(".got") : nullptr;
  if (table == nullptr) return std::nullopt;
  const unsigned type = target.architecture().got_relocation;
  for (const elf::Relocation& relocation : relocations(*target.code(), *table)) {
    if (relocation.type == type && relocation.symbol == symbol)
      return in_memory(load(address("", relocation.address), 8));
  }
  return std::nullopt;
}

bool is_defined(const dwarf::Die& variable) {
  return variable.has_own(DW_AT_location) || variable.has_own(DW_AT_const_value);
}

/// The entry of another file that defines the variable, or none.
dwarf::Die find_definition(const Word& name, Target& target, const dwarf::Die& own_unit) {
  dwarf::DebugInfo& info = *target.debug_info();
  std::vector<dwarf::Die> found = info.index().find(
      dwarf::NameKind::variable, dwarf::last_component(name.text), kMostDefinitions);
  std::erase_if(found, [&](const dwarf::Die& each) {
    return !dwarf::names_match(name.text, info.index().qualified_name(each));
  });
  const auto prefer = [&](const auto& is_better) {
    if (std::ranges::any_of(found, is_better)) std::erase_if(found, std::not_fn(is_better));
  };
  prefer([&](const dwarf::Die& each) { return each.unit() == own_unit; });
  prefer([](const dwarf::Die& each) { return each.flag(DW_AT_external); });
  prefer(is_defined);
  const auto is_another = [&](const dwarf::Die& each) {
    return !each.flag(DW_AT_external) ||
           info.index().qualified_name(each) != info.index().qualified_name(found[0]);
  };
  if (found.size() > 1 && std::ranges::any_of(found, is_another)) {
    fail(name.span,
         fmt::format("{} variables are called '{}', and none is in scope here", found.size(),
                     name.text),
         "probe a function of the file that defines it, or write its namespace");
  }
  return found.empty() ? dwarf::Die() : found[0];
}

}  // namespace

std::optional<Piece> symbol_storage(const Word& name, Target& target) {
  if (auto piece = through_address_table(name.text, target)) return piece;
  std::vector<elf::Symbol> found = target.symbols().named(name.text);
  if (found.empty())
    return target.is_module() ? symbol_storage(name, target.kernel()) : std::nullopt;
  const std::size_t count = found.size();
  if (count > 1)
    std::erase_if(
        found, [](const elf::Symbol& each) { return each.binding == elf::Symbol::Binding::local; });
  if (found.empty())
    fail(name.span, fmt::format("{} static symbols are called '{}'", count, name.text));
  if (found[0].kind == elf::Symbol::Kind::thread_local_object) {
    return missing("is thread-local, and a probe cannot read the thread's base register");
  }
  return target.storage_at(found[0].address);
}

void fail_unknown_global(const Word& name, const Target& target) {
  std::vector<std::string_view> variables;
  for (const elf::Symbol& symbol : target.symbols().all()) {
    if (!symbol.is_function()) variables.push_back(symbol.name);
  }
  std::string hint = base::did_you_mean(name.text, variables);
  if (hint.empty() && target.debug_info() == nullptr) hint = target.no_debuginfo_hint();
  if (hint.empty()) hint = "a function's own variables need a probe there, as with 'ktrace watch'";
  fail(name.span, fmt::format("{} has no global variable '{}'", target.title(), name.text), hint);
}

Object global_of(const dwarf::Die& variable, Frame& frame) {
  Target& target = frame.target();
  Object object{.type = target.debug_info()->type_of(variable),
                .name = std::string(variable.name())};
  const bool is_external = variable.flag(DW_AT_external);
  const std::string symbol(variable.linkage_name().empty() ? variable.name()
                                                           : variable.linkage_name());
  std::optional<Piece> storage = is_external ? through_address_table(symbol, target) : std::nullopt;
  // A weak definition may have lost against another.
  const bool by_symbol = is_external && (!is_defined(variable) || !target.is_program());
  if (!storage && by_symbol) storage = symbol_storage({symbol, {}}, target);
  object.pieces = storage
                      ? std::vector{*storage}
                      : locate(variable, frame).value_or(std::vector{missing("is optimized out")});
  // A location cannot be per-CPU, so a static variable of that kind is found by its symbol.
  const bool is_missing =
      object.pieces.size() == 1 && object.pieces[0].kind == Piece::Kind::missing;
  if (!storage && is_missing && !target.is_program()) {
    const std::vector<elf::Symbol> symbols = target.symbols().named(symbol);
    const Piece piece = symbols.size() == 1 ? target.storage_at(symbols[0].address) : Piece();
    if (piece.is_per_cpu) object.pieces = {piece};
  }
  return object;
}

std::vector<dwarf::Die> globals_in_view(const Site& site) {
  std::map<std::string_view, dwarf::Die> by_name;
  if (site.scopes.empty()) return {};
  for (const dwarf::Die& child : site.owner().origin().unit()) {
    if (child.tag() != DW_TAG_variable || child.name().empty()) continue;
    const auto [known, is_new] = by_name.emplace(child.name(), child);
    if (is_defined(child)) known->second = child;
  }
  std::vector<dwarf::Die> all;
  all.reserve(by_name.size());
  for (const auto& [name, die] : by_name) all.push_back(die);
  return all;
}

std::optional<Object> find_global(const Word& name, Frame& frame) {
  Target& target = frame.target();
  const Site& site = frame.site();
  if (target.debug_info() != nullptr) {
    for (const dwarf::Die& variable : globals_in_view(site)) {
      // A C++ definition stands outside its namespace, and an optimizing linker moves it away.
      const bool is_enough = is_defined(variable) || variable.flag(DW_AT_external);
      if (variable.name() == name.text && is_enough &&
          target.debug_info()->index().qualified_name(variable) == name.text) {
        return global_of(variable, frame);
      }
    }
    const dwarf::Die found =
        find_definition(name, target, site.scopes.empty() ? dwarf::Die() : site.scopes[0].unit());
    if (found) {
      Object object = global_of(found, frame);
      object.is_out_of_scope = !found.flag(DW_AT_external) && !site.scopes.empty() &&
                               found.unit() != site.scopes[0].unit() &&
                               found.unit() != site.owner().origin().unit();
      return object;
    }
  }
  const std::vector<elf::Symbol> symbols = target.symbols().named(name.text);
  if (symbols.empty() && target.is_module()) {
    const Site nowhere;
    Frame in_kernel(target.kernel(), nowhere);
    return find_global(name, in_kernel);
  }
  if (!symbols.empty() && symbols[0].is_function()) return std::nullopt;
  const auto storage = symbol_storage(name, target);
  if (!storage) return std::nullopt;
  return Object{
      .type = target.btf() == nullptr ? nullptr : target.btf()->find_variable(name.text),
      .pieces = {*storage},
      .name = name.text,
      .is_out_of_scope = !symbols.empty() && symbols[0].binding == elf::Symbol::Binding::local};
}

}  // namespace probe
