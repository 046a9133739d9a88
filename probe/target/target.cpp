#include "probe/target/target.h"

#include <elf.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>

#include "arch/instructions.h"
#include "base/file.h"
#include "base/text.h"
#include "probe/spec/spec.h"

namespace probe {
namespace {

std::string with_offset(std::string_view symbol, std::uint64_t offset) {
  const auto distance = static_cast<std::int64_t>(offset);
  return distance == 0 ? std::string(symbol) : fmt::format("{}{:+}", symbol, distance);
}

Piece per_cpu(Expr address) {
  Piece piece = missing("is a per-CPU variable",
                        "take one CPU's copy, with this_cpu_ptr(&NAME) or per_cpu_ptr(&NAME, CPU)");
  piece.expr = std::move(address);
  piece.is_per_cpu = true;
  return piece;
}

}  // namespace

Target::Target(Parts parts) : parts_(std::move(parts)) {
  if (parts_.debug_file)
    debug_info_ = std::make_unique<dwarf::DebugInfo>(parts_.debug_file, parts_.code);
}

std::string Target::title() const {
  return is_program() ? image().name : is_module() ? "module " + image().name : "the kernel";
}

bool Target::is_go() const {
  return is_program() &&
         (code()->section(".go.buildinfo") != nullptr || code()->section(".gopclntab") != nullptr);
}

bool Target::may_have_changed_signature(const elf::Symbol& function) const {
  if (function.binding != elf::Symbol::Binding::local) return false;
  constexpr std::string_view kClang = "clang version";
  if (const elf::Section* compilers = code() == nullptr ? nullptr : code()->section(".comment"))
    return code()->contents(*compilers).find(kClang) != std::string_view::npos;
  return is_running() &&
         base::try_read_file("/proc/version").value_or("").find(kClang) != std::string::npos;
}

dwarf::TypeSource* Target::types() const {
  if (debug_info_) return debug_info_.get();
  return parts_.btf.get();
}

dwarf::DebugInfo& Target::require_debug_info(const base::Span& span, std::string_view need) const {
  if (!debug_info_) {
    fail(span, fmt::format("{} needs debuginfo, and none was found for {}", need, title()),
         parts_.no_debuginfo_hint);
  }
  return *debug_info_;
}

bool Target::is_live_code(std::uint64_t address) const {
  if (!is_program()) return symbols().function_at(address).has_value();
  const elf::Section* section = code()->section_at(address);
  return section != nullptr && (section->flags & SHF_EXECINSTR) != 0;
}

std::uint64_t Target::slide_of(std::uint64_t address) const {
  if (image().kind != Image::Kind::kernel || !is_running() || code() == nullptr || !text_start())
    return 0;
  const elf::Kallsyms& running = parts_.kallsyms();
  if (!running.has_addresses() || !running.modules().contains("")) return 0;
  const std::vector<elf::Symbol>& own = running.modules().at("");
  const auto start = std::ranges::find(own, text_start()->name, &elf::Symbol::name);
  const std::uint64_t slide = start == own.end() ? 0 : start->address - text_start()->address;
  return is_live_code(address - slide) ? slide : 0;
}

std::string Target::describe(std::uint64_t address) const {
  const auto symbol = symbols().function_at(address);
  return symbol ? with_offset(symbol->name, address - symbol->address)
                : fmt::format("{:#x}", address);
}

const std::optional<elf::Symbol>& Target::text_start() const {
  if (text_start_) return *text_start_;
  const std::vector<elf::Symbol> found = symbols().named(architecture().text_anchor);
  return text_start_.emplace(found.empty() || !has_addresses() ? std::nullopt
                                                               : std::optional(found[0]));
}

bool Target::is_defined_elsewhere(std::string_view name) const {
  // The kernel's own symbols are too many to be worth a set.
  const auto& modules = parts_.kallsyms().modules();
  if (!names_in_other_modules_) {
    names_in_other_modules_.emplace();
    for (const auto& [module, symbols] : modules) {
      if (module.empty() || module == image().name) continue;
      for (const elf::Symbol& symbol : symbols) names_in_other_modules_->insert(symbol.name);
    }
  }
  if (names_in_other_modules_->contains(name)) return true;
  return is_module() && modules.contains("") &&
         std::ranges::count(modules.at(""), name, &elf::Symbol::name) > 0;
}

/// The nearest symbol that the kernel cannot take for another, in the same section: each section is
/// loaded on its own. A place names its module, but a fetch cannot.
std::optional<elf::Symbol> Target::module_anchor(std::uint64_t address, bool for_data) const {
  const elf::Section* section = code() == nullptr ? nullptr : code()->section_at(address);
  std::vector<elf::Symbol> candidates;
  for (const elf::Symbol& symbol : symbols().all()) {
    const bool is_near = section == nullptr || section->contains(symbol.address);
    const bool fits = for_data ? base::is_identifier(symbol.name)
                               : symbol.is_function() && symbol.address <= address &&
                                     !symbol.name.starts_with("__pfx_");
    if (is_near && fits) candidates.push_back(symbol);
  }
  std::ranges::stable_sort(candidates, {}, [&](const elf::Symbol& symbol) {
    return std::pair(std::max(symbol.address, address) - std::min(symbol.address, address),
                     symbol.name == "init_module" || symbol.name == "cleanup_module");
  });
  for (const elf::Symbol& symbol : candidates) {
    if (symbols().named(symbol.name).size() == 1 &&
        !(for_data && is_defined_elsewhere(symbol.name)))
      return symbol;
  }
  return std::nullopt;
}

std::uint64_t Target::file_offset(std::uint64_t address) const {
  const auto offset = code()->offset_of(address);
  if (!offset) fail({}, fmt::format("{:#x} lies outside {}", address, title()));
  return *offset;
}

Anchored Target::anchor(std::uint64_t address) const {
  if (is_module()) {
    const auto anchor = module_anchor(address, false);
    if (!anchor)
      fail({}, fmt::format("no symbol of {} names {} alone", title(), describe(address)));
    return {std::string(anchor->name), address - anchor->address};
  }
  const auto symbol =
      code() != nullptr && text_start() ? std::nullopt : symbols().function_at(address);
  // The kernel refuses a name that a loaded module has too.
  if (symbol && symbols().named(symbol->name).size() == 1 &&
      !(is_running() && text_start() && is_defined_elsewhere(symbol->name))) {
    return {std::string(symbol->name), address - symbol->address};
  }
  if (!text_start()) {
    fail({},
         fmt::format("the kernel has several '{}' and hides their addresses", describe(address)),
         "run as root, with kernel.kptr_restrict below 2");
  }
  return {std::string(text_start()->name), address - text_start()->address};
}

bool Target::is_kernel_anchor(std::string_view symbol) {
  return std::ranges::count(arch::all(), symbol, &arch::Architecture::text_anchor) > 0;
}

Piece Target::storage_at(std::uint64_t address) const {
  if (is_program()) return in_memory(probe::address("", address));
  const elf::Section* section = code() == nullptr ? nullptr : code()->section_at(address);
  const bool is_in_per_cpu_section = section != nullptr && section->name == ".data..percpu";
  if (section != nullptr && section->name.starts_with(".init")) {
    return missing("is init data, which the kernel has freed");
  }
  if (is_module()) {
    const auto anchor = module_anchor(address, true);
    if (!anchor) return missing("lies near no symbol that only this module has");
    if (is_running() && !parts_.kallsyms().has_variables()) {
      return missing(
          "is a variable of a loaded module, and this kernel can look up only functions",
          "add the probe before loading it, or boot a kernel built with CONFIG_KALLSYMS_ALL=y");
    }
    const Expr place = probe::address(std::string(anchor->name), address - anchor->address);
    return is_in_per_cpu_section ? per_cpu(place) : in_memory(place);
  }
  if (!text_start())
    return missing("has no known address", "run as root, with kernel.kptr_restrict below 2");
  const auto first = symbols().address_of("__per_cpu_start");
  const auto end = symbols().address_of("__per_cpu_end");
  const Expr place =
      probe::address(std::string(text_start()->name), address - text_start()->address);
  const bool is_below_text = address < text_start()->address;
  // Where per-CPU variables count from 0, KASLR does not move them.
  if (is_in_per_cpu_section || (first && end && elf::Range{*first, *end}.contains(address)))
    return per_cpu(is_below_text ? constant(address) : place);
  return is_below_text ? missing("is optimized out") : in_memory(place);
}

std::optional<Expr> Target::locate(const Expr& address, std::uint64_t site, Expr probe_ip) const {
  if (is_program()) {
    GElf_Ehdr header;
    if (gelf_getehdr(code()->handle(), &header)->e_type == ET_EXEC) return constant(address.number);
    return plus(std::move(probe_ip), address.number - site);
  }
  if (is_module() || code() == nullptr || !text_start() || address.text != text_start()->name)
    return std::nullopt;
  // The kernel moves a probe past the landing pad at the start of a function.
  return plus(std::move(probe_ip), text_start()->address + address.number - site -
                                       arch::landing_pad_size(*code(), site));
}

}  // namespace probe
