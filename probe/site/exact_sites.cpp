#include "probe/site/exact_sites.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace probe {
namespace {

/// The kernel checks this for kprobes on x86 only, and then says "Invalid or incomplete multibyte".
void check_boundary(std::uint64_t address, std::uint64_t start, const Point& point,
                    Target& target) {
  if (const unsigned alignment = target.architecture().instruction_alignment;
      (address - start) % alignment != 0) {
    fail(point.span, fmt::format("{} is in the middle of an instruction", target.describe(address)),
         fmt::format("instructions start every {} bytes", alignment));
  }
  if (target.code() == nullptr || address == start) return;
  std::vector<arch::Instruction> before = arch::decode(*target.code(), {start, address});
  if ((before.empty() || before.back().end() < address) && target.debug_info() != nullptr) {
    // An instruction was unknown. Each row of the line table starts one.
    const dwarf::Die unit = target.debug_info()->units().unit_at(address);
    const dwarf::Row* row = unit ? target.debug_info()->lines().row_at(unit, address) : nullptr;
    if (row != nullptr && row->address == address) return;
    if (row != nullptr && row->address > start)
      before = arch::decode(*target.code(), {row->address, address});
  }
  if (before.empty() || before.back().end() < address) {
    if (!target.is_program()) return;
    fail(point.span,
         "the code before this address cannot be decoded, so it may lie within an instruction");
  }
  if (before.back().end() == address) return;
  fail(point.span, fmt::format("{} is in the middle of an instruction", target.describe(address)),
       fmt::format("instructions start at {} and {}", target.describe(before.back().address),
                   target.describe(before.back().end())));
}

}  // namespace

Site offset_site(const NamedFunction& function, const Point& point, Target& target) {
  std::vector<elf::Symbol> found = function.symbols;
  for (const dwarf::Instance& instance : function.instances) {
    const auto symbol = instance.is_inlined()
                            ? std::nullopt
                            : target.symbols().function_at(instance.die.entry().value_or(0));
    if (symbol && is_way_in(*symbol)) found.push_back(*symbol);
  }
  const auto prefer = [&](const auto& is_better) {
    if (std::ranges::any_of(found, is_better)) std::erase_if(found, std::not_fn(is_better));
  };
  prefer([&](const elf::Symbol& each) { return each.name == function.name; });
  // An oops gives the distance to the next symbol, which includes padding.
  constexpr std::uint64_t kMostPadding = 127;
  const auto has_size = [&](const elf::Symbol& each) {
    return !point.symbol_size ||
           (each.size <= *point.symbol_size && *point.symbol_size <= each.size + kMostPadding);
  };
  prefer(has_size);
  if (found.empty()) {
    fail(point.span,
         fmt::format("'{}' exists only inlined, so no offset can count from it", function.name),
         "name a line, as in FUNC:3");
  }
  if (found.size() > 1) {
    constexpr std::size_t kMostShown = 6;
    std::vector<std::string> names;
    for (const elf::Symbol& each : found) {
      if (names.size() < kMostShown) names.push_back(site_at(each.address, target).label);
    }
    fail(point.span,
         fmt::format("{} functions are called '{}', and an offset names one address", found.size(),
                     function.name),
         fmt::format("choose one: {}", fmt::join(names, ", ")));
  }
  const elf::Symbol& symbol = found[0];
  if (target.has_addresses() && !has_size(symbol)) {
    fail(point.span,
         fmt::format("'{}' has {:#x} bytes here, not {:#x}, so this offset is from another build",
                     function.name, symbol.size, *point.symbol_size),
         fmt::format("to use it anyway, write {}+{:#x}", function.name, *point.offset));
  }
  if (*point.offset >= std::max<std::uint64_t>(symbol.size, 1)) {
    fail(point.span, fmt::format("'{}' has only {} bytes", function.name, symbol.size));
  }
  check_boundary(symbol.address + *point.offset, symbol.address, point, target);
  return site_at(symbol.address + *point.offset, target);
}

Site address_site(const Point& point, Target& target) {
  if (target.is_module()) fail(point.span, "a module has no fixed addresses", "write FUNC+OFFSET");
  const std::uint64_t address = *point.offset - target.slide_of(*point.offset);
  const auto symbol = target.symbols().function_at(address);
  if (!target.has_addresses() || !target.is_live_code(address)) {
    fail(point.span, fmt::format("{:#x} is not in the code of {}", *point.offset, target.title()),
         target.is_program() ? "give the address that objdump shows"
                             : "for a module, write MODULE:FUNC+OFFSET");
  }
  check_boundary(address, symbol ? symbol->address : target.code()->section_at(address)->address,
                 point, target);
  Site site = site_at(address, target);
  if (point.is_return && symbol && address != symbol->address)
    fail(point.span, "a return probe must sit at the start of a function");
  if (point.is_return) site.kind = Site::Kind::return_;
  return site;
}

}  // namespace probe
