#include "probe/site/site.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "probe/site/exact_sites.h"
#include "probe/site/functions.h"
#include "probe/site/go_restarts.h"
#include "probe/site/markers.h"
#include "probe/site/source_lines.h"
#include "probe/site/tracepoints.h"

namespace probe {
namespace {

/// Whether the copy is the later part of a function that gcc split, inlined back into the first.
bool is_rejoined_part(const dwarf::Scopes& scopes) {
  const dwarf::Die& copy = scopes.back();
  const auto caller = std::find_if(scopes.rbegin() + 1, scopes.rend(), dwarf::is_function);
  return caller != scopes.rend() && caller->origin() == copy.origin() &&
         copy.number(DW_AT_call_line) == copy.declared_line() &&
         copy.number(DW_AT_call_column) == copy.number(DW_AT_decl_column);
}

/// The first address of a function at which a probe fires once for each call.
std::uint64_t first_probeable(std::uint64_t entry, const dwarf::Die& function, Target& target) {
  if (!target.is_program()) return entry;
  if (function && dwarf_srclang(function.unit().raw()) == DW_LANG_Go) {
    // Go runs the entry again after it has grown the stack.
    for (const dwarf::Row& row :
         target.debug_info()->lines().rows(function.unit(), function.ranges().at(0))) {
      if (row.ends_prologue) return row.address;
    }
  }
  return arch::first_uprobe_site(*target.code(), entry);
}

Site symbol_site(const elf::Symbol& symbol, Target& target) {
  Site site = site_at(symbol.address, target);
  site.kind = Site::Kind::start;
  site.described_at.view = 0;
  site.scopes.resize(std::min<std::size_t>(site.scopes.size(), 1));
  site.is_entry = symbol.name.find(".cold") == std::string_view::npos;
  site.address = first_probeable(symbol.address, {}, target);
  site.function = source_spelling(symbol);
  return site;
}

void warn_of_loop(const Site& site, const Point& point, const SiteSearch& search) {
  const auto symbol = search.target.symbols().function_at(site.address);
  if (!search.target.is_program() || !site.is_entry || !symbol || names_many(point)) return;
  for (const arch::Instruction& each :
       arch::decode(*search.target.code(), {symbol->address, symbol->address + symbol->size})) {
    if (each.target != site.address || each.flow == arch::Flow::call) continue;
    search.warnings.push_back(
        {.message = fmt::format(
             "'{}' jumps back to its first instruction, so a call can hit the probe more than once",
             site.function)});
    return;
  }
}

std::vector<std::string> continuations_of(const NamedFunction& function, const Target& target) {
  std::vector<std::string> names;
  for (const elf::Symbol& symbol : target.symbols().family(function.name)) {
    if (symbol.name.find(".part.") != std::string_view::npos &&
        symbol.name.find(".cold") == std::string_view::npos)
      names.emplace_back(symbol.name);
  }
  return names;
}

std::vector<Site> start_sites(const NamedFunction& function, const Point& point,
                              const SiteSearch& search) {
  std::vector<Site> sites;
  std::size_t inlined = 0;
  for (const dwarf::Instance& instance : function.instances) {
    auto site = start_of(instance, search.target);
    if (!site) continue;
    if (instance.is_inlined() && (point.is_return || search.no_inlines)) {
      ++inlined;
      continue;
    }
    if (instance.is_inlined())
      std::ranges::move(repeated_starts(*site, search.target), std::back_inserter(sites));
    sites.push_back(std::move(*site));
  }
  for (const elf::Symbol& symbol : function.symbols)
    sites.push_back(symbol_site(symbol, search.target));
  for (Site& site : sites) {
    warn_of_loop(site, point, search);
    if (!point.is_return) continue;
    site.kind = Site::Kind::return_;
    site.label.insert(std::min(site.label.find('@'), site.label.size()), "%return");
  }
  if (names_many(point)) return sites;
  if (sites.empty() && inlined > 0) {
    fail(point.span,
         fmt::format("'{}' exists only inlined, so there is no call to return from", function.name),
         fmt::format("probe one of its lines, which 'kprobe lines {}' shows, or its caller",
                     function.name));
  }
  if (sites.empty())
    fail(point.name.span,
         fmt::format("'{}' was optimized away: it has no first instruction", function.name));
  if (inlined > 0) {
    search.warnings.push_back(
        {.message =
             fmt::format("'{}' is also inlined in {}, where this probe does not see its calls",
                         function.name, base::counted(inlined, "place"))});
  }
  if (search.target.debug_info() == nullptr && !continuations_of(function, search.target).empty()) {
    search.warnings.push_back(
        {.message = fmt::format(
             "'{}' is partly inlined into some callers, which cannot be seen without debuginfo",
             function.name),
         .hint = search.target.no_debuginfo_hint()});
  }
  return sites;
}

std::vector<SiteGroup> function_sites(const Point& point, const SiteSearch& search) {
  if (names_many(point) && (point.offset || point.line))
    fail(point.span, "a glob takes no offset and no line");
  std::vector<SiteGroup> groups;
  for (const NamedFunction& function : find_functions(point, search)) {
    SiteGroup group{.name = function.name};
    if (point.offset) {
      group.sites = {offset_site(function, point, search.target)};
    } else if (point.pattern || point.line.value_or(0) > 0) {
      try {
        group.sites = sites_of_lines(SourceLines::of_function(function, point, search), point);
      } catch (const base::Error&) {
        if (!names_many(point)) throw;
      }
    } else {
      group.sites = start_sites(function, point, search);
      group.continuations = continuations_of(function, search.target);
    }
    if (!group.sites.empty()) groups.push_back(std::move(group));
  }
  if (groups.empty()) fail(point.span, "none of the functions that match has such a place");
  return groups;
}

}  // namespace

dwarf::Die Site::owner() const {
  const auto found = std::find_if(scopes.rbegin(), scopes.rend(), dwarf::is_function);
  return found == scopes.rend() ? dwarf::Die() : *found;
}

std::string label_of(const dwarf::Die& function, std::string_view suffix, Target& target) {
  const dwarf::SourceFile* file = target.debug_info()->lines().declaration_of(function).first;
  return fmt::format("{}{}{}", target.debug_info()->index().qualified_name(function), suffix,
                     file == nullptr ? "" : '@' + file->path);
}

std::uint64_t call_address(const dwarf::Die& function, const Target& target) {
  const std::uint64_t entry = function.entry().value_or(0);
  const auto symbol = target.symbols().function_at(entry);
  if (!symbol || symbol->address == entry) return entry;
  const unsigned hook = arch::tracing_hook_size(*target.code(), symbol->address);
  return entry <= symbol->address + hook ? symbol->address : entry;
}

dwarf::Die function_described_at(std::uint64_t address, const Target& target) {
  dwarf::DebugInfo* info = target.debug_info();
  if (info == nullptr) return {};
  if (const dwarf::Die function = info->function_at(address)) return function;
  const auto symbol = target.symbols().function_at(address);
  if (!symbol) return {};
  const std::uint64_t body =
      symbol->address + arch::tracing_hook_size(*target.code(), symbol->address);
  const dwarf::Die function = address < body ? info->function_at(body) : dwarf::Die();
  return function && call_address(function, target) == symbol->address ? function : dwarf::Die();
}

std::optional<Site> start_of(const dwarf::Instance& instance, Target& target) {
  const dwarf::Die& copy = instance.die;
  const auto entry = copy.entry();
  if (!entry || !target.is_live_code(*entry) || copy.has_own(DW_AT_trampoline)) return std::nullopt;
  Site site{.kind = Site::Kind::start, .address = *entry, .scopes = dwarf::scopes_of(instance)};
  site.described_at = {*entry, copy.number(DW_AT_GNU_entry_view).value_or(0)};
  site.is_entry = *entry == instance.function.entry();
  if (instance.is_inlined()) {
    if (is_rejoined_part(site.scopes)) return std::nullopt;
  } else {
    const auto symbol = target.symbols().function_at(*entry);
    if (symbol && elf::is_continuation(symbol->name)) return std::nullopt;
    site.address = first_probeable(call_address(copy, target), copy, target);
    if (target.is_go() && site.address != *entry) {
      site.described_at.address = site.address;
      site.is_entry = false;
    }
  }
  site.function = target.debug_info()->index().qualified_name(copy);
  site.label = label_of(copy, "", target);
  return site;
}

Site site_at(std::uint64_t address, Target& target) {
  Site site{.address = address,
            .described_at = {address, std::nullopt},
            .label = target.describe(address)};
  if (const auto symbol = target.symbols().function_at(address)) {
    const bool has_hook = !target.is_program() && target.code() != nullptr;
    site.function = source_spelling(*symbol);
    site.is_entry = symbol->name.find(".cold") == std::string_view::npos &&
                    address - symbol->address <=
                        (has_hook ? arch::tracing_hook_size(*target.code(), symbol->address) : 0);
  }
  const dwarf::Die function = function_described_at(address, target);
  if (!function) return site;
  const std::uint64_t entry = function.entry().value_or(0);
  if (call_address(function, target) <= address && address <= entry) {
    site.described_at.address = entry;  // No-ops change nothing.
    site.is_entry = true;
  }
  site.scopes = dwarf::scopes_at(function, site.described_at.address);
  if (const auto* file = target.debug_info()->lines().file_of(function))
    site.label += '@' + file->path;
  return site;
}

std::vector<SiteGroup> find_sites(const Point& point, const SiteSearch& search) {
  std::vector<SiteGroup> groups;
  switch (point.kind) {
    case Point::Kind::function:
      groups = function_sites(point, search);
      break;
    case Point::Kind::marker:
      groups = marker_sites(point, search);
      break;
    case Point::Kind::tracepoint:
      return {{.name = point.name.text, .sites = {tracepoint_site(point, search.target)}}};
    case Point::Kind::address:
      groups.push_back({.sites = {address_site(point, search.target)}});
      break;
    case Point::Kind::file:
      groups.push_back(
          {.sites = sites_of_lines({SourceLines::of_file(point.file, search)}, point)});
      break;
  }
  // A return's site moves too, since it is matched with its entry by the address.
  const bool is_exact =
      point.kind == Point::Kind::address || point.kind == Point::Kind::marker || point.offset;
  for (auto& [name, sites, continuations] : groups) {
    if (!is_exact) {
      for (Site& site : sites) site.address = past_go_restart(site.address, search.target);
    }
    // At one address the outermost copy is kept, whose variables are the best known.
    std::ranges::stable_sort(
        sites, {}, [](const Site& site) { return std::pair(site.address, site.scopes.size()); });
    const auto is_repeat = [](const Site& a, const Site& b) { return a.address == b.address; };
    sites.erase(std::unique(sites.begin(), sites.end(), is_repeat), sites.end());
    if (name.empty())
      name =
          sites[0].function.empty() ? fmt::format("abs_{:x}", sites[0].address) : sites[0].function;
  }
  return groups;
}

}  // namespace probe
