#include "graph/reach.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include "base/text.h"
#include "probe/site/exits.h"
#include "probe/site/functions.h"
#include "why/returned_calls.h"

namespace graph {
namespace {

using why::FollowedFunction;
using why::KernelCode;
using why::Node;

/// The functions that direct calls lead to, by the addresses that the caller counts in.
struct Closure {
  std::set<std::uint64_t> probed;
  // What lies beyond it, by name.
  std::set<std::string> pointer_callers;
  std::set<std::string> over_budget;
};

/// How a closure is found in the kernel, or in a program.
struct Explorer {
  std::function<const FollowedFunction*(std::uint64_t)> code_of;
  std::function<std::optional<std::uint64_t>(const FollowedFunction&, const Node&)> callee_of;
  std::function<bool(std::uint64_t)> can_probe;
  bool stops_at_pointer = false;
};

/// The kernel's static calls stand for pointers, but those of tracepoints lead to no callee.
bool calls_pointer(const Node& node) {
  const std::string& name = node.callee_name;
  const bool is_static_call = name.starts_with("__SCT__") && !name.starts_with("__SCT__tp_func") &&
                              !KernelCode::is_spared(name);
  return node.calls() && (node.callee_register || is_static_call);
}

Closure close_over(const std::vector<std::uint64_t>& roots, unsigned depth, std::size_t budget,
                   const Explorer& explorer) {
  Closure closure;
  std::size_t unprobed = 0;
  std::set<std::uint64_t> seen(roots.begin(), roots.end());
  std::deque<std::pair<std::uint64_t, unsigned>> pending;
  for (const std::uint64_t root : roots) pending.emplace_back(root, 0);
  for (; !pending.empty(); pending.pop_front()) {
    const auto [address, level] = pending.front();
    const FollowedFunction* caller = level < depth ? explorer.code_of(address) : nullptr;
    if (caller == nullptr) continue;
    for (const Node& node : caller->code.nodes) {
      if (node.callee_name.starts_with("__stack_chk_fail")) continue;
      if (calls_pointer(node)) closure.pointer_callers.insert(caller->name);
      const auto callee = node.calls() ? explorer.callee_of(*caller, node) : std::nullopt;
      if (!callee || !seen.insert(*callee).second) continue;
      if (!explorer.can_probe(*callee)) {
        // Its own callees show in its place.
        if (!KernelCode::is_spared(node.callee_name) && ++unprobed <= budget)
          pending.emplace_back(*callee, level);
      } else if (closure.probed.size() < budget) {
        closure.probed.insert(*callee);
        pending.emplace_back(*callee, level + 1);
      } else {
        closure.over_budget.insert(node.callee_name);
      }
    }
    if (explorer.stops_at_pointer && !closure.pointer_callers.empty()) break;
  }
  return closure;
}

std::string some_of(const std::set<std::string>& names) {
  constexpr std::size_t kShown = 4;
  std::vector<std::string> shown(names.begin(), names.end());
  shown.resize(std::min(shown.size(), kShown));
  const std::string list = fmt::format("{}", fmt::join(shown, ", "));
  return names.size() > kShown ? fmt::format("{} and {} more", list, names.size() - kShown) : list;
}

void tell_of_limits(const Closure& closure, const char* pointer_hint, Reach& reach) {
  if (!closure.pointer_callers.empty()) {
    reach.blind_spots.push_back({.message = "calls through pointers are not followed, in " +
                                            some_of(closure.pointer_callers),
                                 .hint = pointer_hint});
  }
  if (!closure.over_budget.empty()) {
    reach.blind_spots.push_back(
        {.message = "there was no room to follow " + some_of(closure.over_budget),
         .hint = "lower --depth, or raise --max-probes"});
  }
}

std::vector<probe::Output> entry_words(const probe::Target& target) {
  const arch::Architecture& machine = target.architecture();
  std::vector<probe::Output> outputs = {why::word_output(
      why::kStackField, plus(probe::reg(machine.stack_pointer), machine.entry_stack_depth))};
  for (const unsigned number : machine.argument_registers) {
    outputs.push_back(why::word_output(fmt::format("{}{}", kArgumentField, outputs.size() - 1),
                                       probe::reg(number)));
  }
  // Where exceptions fly, no return probe hides the return address.
  if (target.is_program() && return_hazard(target))
    outputs.push_back(why::word_output(why::kCallerField, probe::return_address(target.machine())));
  return outputs;
}

live::Subject entry_subject(probe::Target& target, const std::vector<std::uint64_t>& addresses) {
  const std::vector<probe::Output> outputs = entry_words(target);
  std::vector<probe::PlanSite> sites;
  for (const std::uint64_t address : addresses)
    sites.push_back(why::site_in(target, address, outputs));
  return {.tap = why::tap_at(target, std::move(sites)), .hooking = {.lacks_stack = true}};
}

live::Subject root_entry_subject(const why::Root& root) {
  live::Subject subject = entry_subject(*root.target, root.entries());
  subject.tap->plan.is_from_glob = false;
  subject.hooking.ignores_scope = true;
  return subject;
}

std::vector<live::Subject> kernel_entry_subjects(KernelCode& kernel,
                                                 const std::set<std::uint64_t>& functions) {
  if (functions.empty()) return {};
  if (KernelCode::can_sweep()) {
    return {{.tap = why::tap_at(kernel.kernel(), {{.label = "many functions",
                                                   .outputs = entry_words(kernel.kernel())}}),
             .hooking = why::sweep_of(kernel, functions)}};
  }
  std::map<probe::Target*, std::vector<std::uint64_t>> addresses;
  for (const std::uint64_t function : functions) {
    const KernelCode::Home home = kernel.home_of(*kernel.symbol_at(function)).value();
    addresses[home.target].push_back(home.address);
  }
  std::vector<live::Subject> subjects;
  for (const auto& [target, own] : addresses) subjects.push_back(entry_subject(*target, own));
  return subjects;
}

/// As in probe/pairs.h, the kernel's return probe is left to functions whose exits are not all
/// known, in a program that it cannot harm.
void add_program_returns(probe::Target& target, const std::set<std::uint64_t>& functions,
                         probe::Barriers& barriers, Reach& reach) {
  const bool is_hazard = return_hazard(target).has_value();
  std::set<std::uint64_t> exits;
  std::vector<probe::PlanSite> returns;
  for (const std::uint64_t function : functions) {
    probe::Exits found = find_exits(target, function);
    if (std::erase_if(found.all, [&](const probe::Exit& each) {
          return barriers.at(each.address).has_value();
        }) > 0)
      found.is_complete = false;
    if (!found.is_complete && !is_hazard) {
      returns.push_back(why::site_in(target, function, {}));
      continue;
    }
    for (const probe::Exit& exit : found.all) exits.insert(exit.address);
  }
  std::vector<probe::PlanSite> sites;
  for (const std::uint64_t exit : exits) sites.push_back(why::site_in(target, exit, {}));
  for (std::vector<probe::PlanSite>* own : {&sites, &returns}) {
    if (own->empty()) continue;
    probe::Tap tap = why::tap_at(target, std::move(*own));
    tap.is_return = true;
    tap.plan.is_return = own == &returns;
    why::add_return_words(tap);
    tap.is_return = tap.plan.is_return;
    reach.returns.push_back({.tap = std::move(tap), .hooking = {.lacks_stack = true}});
  }
}

/// The functions that the program's own source has, as far as that can be told.
std::set<std::uint64_t> all_functions_of(const probe::Target& program) {
  std::set<std::uint64_t> functions;
  for (const elf::Symbol& symbol : program.symbols().all()) {
    const bool is_described = program.debug_info() == nullptr
                                  ? !symbol.name.starts_with('_') || symbol.name.starts_with("_Z")
                                  : bool(program.debug_info()->function_at(symbol.address));
    if (symbol.is_function() && symbol.size > 0 && probe::is_way_in(symbol) && is_described)
      functions.insert(symbol.address);
  }
  return functions;
}

}  // namespace

Reach reach_in_kernel(const why::Root& root, unsigned depth, std::size_t budget, KernelCode& kernel,
                      why::Functions& functions) {
  const bool can_sweep = KernelCode::can_sweep();
  std::vector<std::uint64_t> roots;
  for (const std::uint64_t entry : root.entries())
    roots.push_back(kernel.running(*root.target, entry).value());
  const Explorer explorer{.code_of =
                              [&](std::uint64_t address) {
                                return code_of(kernel, functions, *kernel.symbol_at(address));
                              },
                          .callee_of =
                              [&](const FollowedFunction& caller, const Node& node) {
                                const KernelCode::Symbol* callee = kernel.callee_of(caller, node);
                                return callee != nullptr ? std::optional(callee->address)
                                                         : std::nullopt;
                              },
                          .can_probe =
                              [&](std::uint64_t address) {
                                return can_watch(kernel, functions, *kernel.symbol_at(address));
                              },
                          .stops_at_pointer = can_sweep};
  const bool has_code = root.target->debug_info() != nullptr;
  why::require_way_to_callees(*root.target);
  Closure closure = close_over(roots, depth, budget, explorer);

  Reach reach{.root_entries = root_entry_subject(root)};
  const bool is_open =
      !closure.pointer_callers.empty() || !closure.over_budget.empty() || !has_code;
  if (can_sweep && is_open && depth > 0) {
    for (const auto& [function, site] : kernel.sweepable()) closure.probed.insert(function);
  } else {
    tell_of_limits(closure,
                   "that takes kprobe_multi, which this kernel lacks; graph their targets by name",
                   reach);
  }
  for (const std::uint64_t own : roots) closure.probed.erase(own);
  reach.functions = closure.probed.size() + roots.size();
  reach.entries = kernel_entry_subjects(kernel, closure.probed);
  reach.returns = why::return_subjects(kernel, closure.probed);
  return reach;
}

Reach reach_in_program(const why::Root& root, unsigned depth, std::size_t budget,
                       why::Functions& functions) {
  probe::Target& program = *root.target;
  probe::Barriers& barriers = functions.barriers(program);
  bool calls_out = program.debug_info() == nullptr;
  const Explorer explorer{
      .code_of = [&](std::uint64_t address) { return functions.find(program, address); },
      .callee_of =
          [&](const FollowedFunction& /*caller*/, const Node& node) {
            const bool is_own = node.target && functions.find(program, *node.target) != nullptr;
            calls_out = calls_out || !is_own;
            return is_own ? node.target : std::nullopt;
          },
      .can_probe = [&](std::uint64_t address) { return !barriers.at(address); }};
  const std::vector<std::uint64_t> roots = root.entries();
  Closure closure = close_over(roots, depth, budget, explorer);

  // A pointer, or a function of a library, may lead to any function of the program.
  Reach reach{.root_entries = root_entry_subject(root)};
  const std::set<std::uint64_t> all =
      calls_out && depth > 0 ? all_functions_of(program) : std::set<std::uint64_t>();
  if (calls_out && all.size() <= budget) {
    closure.probed.insert(all.begin(), all.end());
  } else {
    if (program.debug_info() == nullptr) closure.over_budget.insert("the callees");
    tell_of_limits(closure, "that takes a probe on every function; raise --max-probes", reach);
  }
  std::set<std::uint64_t> own_functions;
  for (const std::uint64_t own : roots)
    own_functions.insert(program.symbols().function_at(own)->address);
  std::erase_if(closure.probed,
                [&](std::uint64_t address) { return own_functions.contains(address); });
  std::vector<std::uint64_t> entries;
  for (const std::uint64_t function : closure.probed)
    entries.push_back(arch::first_uprobe_site(*program.code(), function));
  reach.functions = closure.probed.size() + roots.size();
  if (!entries.empty()) reach.entries = {entry_subject(program, entries)};
  add_program_returns(program, closure.probed, barriers, reach);
  return reach;
}

}  // namespace graph
