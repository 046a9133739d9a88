#include "why/kernel_code.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "bpf/features.h"
#include "tracefs/tracefs.h"

namespace why {
namespace {

/// The names and addresses from /proc/modules, without the counts of users, which keep changing.
std::string loaded_modules() {
  const std::string text = base::try_read_file("/proc/modules").value_or("");
  std::string list;
  for (const std::string_view line : base::lines(text)) {
    constexpr std::size_t kAddress = 5;
    const std::vector<std::string_view> words = base::words(line);
    if (words.size() > kAddress) list.append(words[0]).append(" ").append(words[kAddress]) += '\n';
  }
  return list;
}

std::string list_of_sites() {
  return tracefs::Tracefs::find().path("available_filter_functions_addrs");
}

probe::Target& running_kernel(probe::Targets& targets) {
  probe::Target& chosen = targets.chosen();
  return chosen.is_module() ? chosen.kernel() : chosen;
}

}  // namespace

KernelCode::KernelCode(probe::Targets& targets)
    : targets_(targets), kernel_(running_kernel(targets)) {
  refresh();
  const std::string_view anchor = kernel_.architecture().text_anchor;
  const std::vector<elf::Symbol>& own = listings_.back().modules().at("");
  const auto start = std::ranges::find(own, anchor, &elf::Symbol::name);
  const std::optional<std::uint64_t> linked = kernel_.symbols().address_of(anchor);
  if (!listings_.back().has_addresses() || start == own.end() || !linked) {
    throw base::Error({.message = "the kernel hides its addresses, by which calls are followed",
                       .hint = "run as root, with kernel.kptr_restrict below 2"});
  }
  slide_ = start->address - *linked;
}

std::vector<std::string> KernelCode::refresh() {
  std::string modules = loaded_modules();
  if (!all_.empty() && modules == modules_) return {};
  std::vector<std::string> added;
  const std::vector<std::string_view> before = base::lines(modules_);
  for (const std::string_view line : base::lines(modules)) {
    if (std::ranges::count(before, line) == 0) added.emplace_back(base::words(line)[0]);
  }
  modules_ = std::move(modules);

  std::vector<Symbol>& symbols = all_.emplace_back();
  for (const auto& [module, listed] :
       listings_.emplace_back(base::read_file("/proc/kallsyms")).modules()) {
    for (const elf::Symbol& each : listed) {
      if (each.is_function() && !each.name.starts_with("__pfx_"))
        symbols.push_back({each.address, each.size, each.name, module});
    }
  }
  std::ranges::stable_sort(symbols, {}, &Symbol::address);
  by_name_.clear();
  sweepable_.reset();
  return added;
}

const KernelCode::Symbol* KernelCode::symbol_at(std::uint64_t address) const {
  const std::vector<Symbol>& symbols = all_.back();
  const auto after = std::ranges::upper_bound(symbols, address, {}, &Symbol::address);
  if (after == symbols.begin()) return nullptr;
  // Of aliases the last is taken, which for a system call is its own architecture's.
  const Symbol& symbol = *std::prev(after);
  return address - symbol.address < symbol.size ? &symbol : nullptr;
}

const KernelCode::Symbol* KernelCode::named(std::string_view name, std::string_view module) {
  if (by_name_.empty()) {
    by_name_.reserve(all_.back().size());
    for (const Symbol& symbol : all_.back()) by_name_.emplace(symbol.name, &symbol);
  }
  const auto [first, last] = by_name_.equal_range(name);
  const auto own =
      std::find_if(first, last, [&](const auto& each) { return each.second->module == module; });
  if (first == last) return nullptr;
  return symbol_at((own != last ? own : first)->second->address);
}

const KernelCode::Symbol* KernelCode::function_at(std::uint64_t address) {
  const Symbol* symbol = symbol_at(address);
  const std::size_t suffix = symbol != nullptr ? symbol->name.find(".cold") : std::string::npos;
  if (suffix == std::string_view::npos) return symbol;
  const Symbol* whole = named(symbol->name.substr(0, suffix), symbol->module);
  return whole != nullptr ? whole : symbol;
}

std::optional<KernelCode::Home> KernelCode::home_of(const Symbol& symbol) {
  if (symbol.module.empty()) return Home{&kernel_, symbol.address - slide_};
  try {
    probe::Target& module = targets_.of({.module = {std::string(symbol.module)}});
    for (const elf::Symbol& each : module.symbols().named(symbol.name)) {
      if (running(module, each.address) == symbol.address) return Home{&module, each.address};
    }
  } catch (const base::Error&) {
    // It is no module, but the likes of "bpf" and "__builtin__ftrace".
  }
  return std::nullopt;
}

std::optional<std::uint64_t> KernelCode::running(const probe::Target& target,
                                                 std::uint64_t address) {
  if (!target.is_module()) return address + slide_;
  try {
    const probe::Anchored place = target.anchor(address);
    const Symbol* anchor = named(place.symbol, target.image().name);
    if (anchor != nullptr && anchor->module == target.image().name)
      return anchor->address + place.offset;
  } catch (const base::Error&) {
    // No symbol names it alone.
  }
  return std::nullopt;
}

const KernelCode::Symbol* KernelCode::callee_of(const FollowedFunction& function,
                                                const Node& node) {
  if (!node.calls() || node.callee_register) return nullptr;
  if (!node.target) return node.callee.empty() ? nullptr : named(node.callee, "");
  const std::optional<std::uint64_t> address = running(*function.target, *node.target);
  const Symbol* symbol = address ? symbol_at(*address) : nullptr;
  return symbol != nullptr && symbol->address == address ? symbol : nullptr;
}

std::optional<ResultType> KernelCode::result_of(const Symbol& symbol) {
  const std::optional<Home> home = home_of(symbol);
  if (!home) return std::nullopt;
  const probe::Target& target = *home->target;
  if (const dwarf::Die die = probe::function_described_at(home->address, target))
    return ResultType::of(target.debug_info()->type_of(die), target);
  if (target.btf() == nullptr) return std::nullopt;
  const std::vector<dwarf::TypePtr> types =
      target.btf()->find_functions(elf::source_name(symbol.name));
  if (types.empty()) return std::nullopt;
  return ResultType::of(types.front()->target(), target);
}

bool KernelCode::can_sweep() {
  static const bool kCan = bpf::has_kprobe_multi() && ::access(list_of_sites().c_str(), R_OK) == 0;
  return kCan;
}

bool KernelCode::is_spared(std::string_view name) {
  // A task's return probes form a stack. If one were pushed within a function that has one itself,
  // that function would return to the wrong place.
  static constexpr auto kOfProbes = std::to_array<std::string_view>(
      {"kprobe", "kretprobe", "fprobe", "rethook", "ftrace", "pre_handler", "post_handler", "int3",
       "optimized_callback", "is_endbr", "rcu", "preempt", "migrate_", "idle"});
  static constexpr auto kOfLocks = std::to_array<std::string_view>(
      {"_raw_spin_", "_raw_read_", "_raw_write_", "cond_resched", "might_"});
  // Our own programs call these at each hit, which would make many more.
  static constexpr auto kOfHelpers = std::to_array<std::string_view>(
      {"htab_", "_elem_raw", "_nofault", "_freelist_p", "perf_output_", "perf_event_output",
       "perf_prepare_", "perf_event_header", "perf_misc_flags", "perf_instruction_pointer",
       "_fast_ns", "read_tsc", "read_hpet", "clock_read", "sched_clock", "irq_work",
       "trace_call_bpf"});
  // The kernel calls these for each function that it patches, which their probes would slow.
  static constexpr auto kOfPatching = std::to_array<std::string_view>(
      {"text_poke", "_get_locked_pte", "_pte_offset_map", "walk_to_pmd", "pgd_none"});
  const auto is_in_name = [&](std::string_view part) { return base::contains(name, part); };
  return name.starts_with("bpf_") || name.starts_with("__bpf_") ||
         std::ranges::any_of(kOfProbes, is_in_name) || std::ranges::any_of(kOfLocks, is_in_name) ||
         std::ranges::any_of(kOfHelpers, is_in_name) ||
         std::ranges::any_of(kOfPatching, is_in_name);
}

const std::map<std::uint64_t, std::uint64_t>& KernelCode::sweepable() {
  if (sweepable_) return *sweepable_;
  sweepable_.emplace();
  // "0xffffffff81000000-0xffffffff81000010\tNAME": the kernel's own list of what kprobes may run.
  const std::string blacklist =
      base::try_read_file("/sys/kernel/debug/kprobes/blacklist").value_or("");
  std::set<std::string_view> barred;
  for (const std::string_view line : base::lines(blacklist))
    barred.insert(line.substr(line.find('\t') + 1));
  // "ffffffffc0a01004 tun_open [tun]"
  const std::string text = base::read_file(list_of_sites());
  for (const std::string_view line : base::lines(text)) {
    const std::size_t blank = line.find(' ');
    const auto site = base::parse_integer<std::uint64_t>(line.substr(0, blank), 16);
    const Symbol* symbol = site ? symbol_at(*site) : nullptr;
    // A weak function that was replaced keeps its site and loses its name, and so is left out too.
    if (symbol != nullptr && !is_spared(line.substr(blank + 1)) && !barred.contains(symbol->name))
      sweepable_->try_emplace(symbol->address, *site);
  }
  return *sweepable_;
}

}  // namespace why
