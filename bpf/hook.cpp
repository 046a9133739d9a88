#include "bpf/hook.h"

#include <algorithm>
#include <map>

#include "arch/instructions.h"
#include "bpf/outputs.h"
#include "probe/value/at_exit.h"

namespace bpf {
namespace {

template <typename Predicate>
bool any_word(const Hook& hook, const Predicate& test) {
  for (const auto& [number, place] : hook.source->payload.entry_registers) {
    if (hook.entry != nullptr && probe::entry_word(number, hook.target().machine()).contains(test))
      return true;
  }
  return std::ranges::any_of(hook.site().outputs,
                             [&](const probe::Output& output) { return output.contains(test); });
}

/// Whether `word` is something of the machine's state other than the first `count` arguments.
bool is_beyond_arguments(const probe::Expr& word, const arch::Architecture& machine,
                         std::size_t count) {
  using enum probe::Expr::Kind;
  const auto registers = machine.argument_registers;
  const auto usable = registers.first(std::min(count, registers.size()));
  if (word.kind == reg) return std::ranges::count(usable, word.number) == 0;
  if (word.kind == argument) return word.number >= usable.size();
  return word.kind == pc || word.kind == status || word.kind == stack || word.kind == stack_slot;
}

bool is_beyond_result(const probe::Expr& word, const arch::Architecture& machine) {
  return word != probe::reg(machine.result_register) && is_beyond_arguments(word, machine, 0);
}

/// The symbol of the kernel's function that starts at the hook.
std::optional<elf::Symbol> function_starting_at(const Hook& hook) {
  const auto symbol = hook.target().symbols().function_at(hook.site().address);
  if (!symbol) return std::nullopt;
  const std::uint64_t offset = hook.site().address - symbol->address;
  const bool is_past_pad = hook.target().code() != nullptr &&
                           offset == arch::landing_pad_size(*hook.target().code(), symbol->address);
  return offset == 0 || is_past_pad ? symbol : std::nullopt;
}

/// A kprobe is skipped while any other program runs on its CPU, but a trampoline only while its own
/// does. So it must not be in a function that our programs' helpers call, such as for a lock.
bool may_serve_helpers(std::string_view name) {
  static constexpr auto kParts = std::to_array<std::string_view>(
      {"bpf",   "htab", "lru",  "lock",    "rcu",    "irq",  "preempt", "migrate", "perf",
       "time",  "tsc",  "apic", "ipi",     "mem",    "str",  "copy",    "fault",   "exception",
       "fixup", "pid",  "hash", "extable", "cgroup", "spin", "pv_",     "kvm",     "text"});
  return std::ranges::any_of(
      kParts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

Hook::Mechanism first_mechanism(const Source& source) {
  if (source.tracepoint) return Hook::Mechanism::tracepoint;
  switch (source.hooking.kind) {
    case Hooking::Kind::breakpoints:
      return Hook::Mechanism::breakpoint;
    case Hooking::Kind::functions:
      return Hook::Mechanism::sweep;
    case Hooking::Kind::system_call_exits:
      return Hook::Mechanism::system_call_exit;
    default:
      return Hook::Mechanism::probe;
  }
}

/// Adds a copy of `model` for each place of its source.
void add_hooks(const Hook& model, bool with_entries, std::vector<Hook>& hooks) {
  const probe::Tap* tap = model.source->tap;
  if (tap == nullptr) return hooks.push_back(model);
  std::map<std::uint64_t, std::size_t> entries;  // Their hooks, by address.
  for (std::size_t index = 0; with_entries && index < tap->entry->sites.size(); ++index) {
    const probe::PlanSite& site = tap->entry->sites[index];
    entries[site.address] = hooks.size();
    hooks.emplace_back(model).entry = &site;
  }
  // The kernel runs the probes on one instruction in no certain order.
  for (const probe::PlanSite& site : tap->plan.sites) {
    const auto same = entries.find(site.address);
    if (same != entries.end() && !tap->plan.is_return) {
      hooks[same->second].event = &site;
    } else {
      hooks.emplace_back(model).event = &site;
    }
  }
}

}  // namespace

unsigned Hook::landing_pad() const {
  if (in_program() || target().code() == nullptr) return 0;
  return arch::landing_pad_size(*target().code(), site().address);
}

std::uint64_t Hook::tag() const {
  std::uint64_t distance = 0;
  if (is_at_exit()) distance = event->address - event->function;
  if (mechanism == Mechanism::many && !in_program())
    distance = site().address + landing_pad() - function_starting_at(*this)->address;
  return type | distance << 32;
}

std::optional<std::uint64_t> Hook::running_address(Kernel& kernel) const {
  const probe::Anchored place = target().anchor(site().address);
  const auto anchor =
      kernel.address_of(place.symbol, target().is_module() ? target().image().name : "");
  return anchor ? std::optional(*anchor + place.offset) : std::nullopt;
}

bool Hook::needs_pages() const {
  const auto needs = [&](const probe::PlanSite* half) {
    return half != nullptr && may_need_pages(half->outputs, target().machine());
  };
  return in_program() && (needs(entry) || needs(event));
}

std::vector<Hook> list_hooks(const Job& job) {
  std::vector<Hook> hooks;
  for (std::size_t type = 0; type < job.sources.size(); ++type) {
    const Source& source = job.sources[type];
    if (source.tap != nullptr && source.tap->is_watchpoint) continue;
    if (source.hooking.kind == Hooking::Kind::nowhere) continue;
    add_hooks({.type = type, .source = &source, .mechanism = first_mechanism(source)},
              job.pairs(source), hooks);
    if (source.tracepoint && source.reads_raw_arguments())
      hooks.push_back({type, &source, nullptr, nullptr, Hook::Mechanism::raw_tracepoint});
  }
  for (const Source& source : job.scope)
    add_hooks({.source = &source, .bounds_scope = true}, true, hooks);
  std::map<std::pair<const probe::Target*, std::uint64_t>, std::uint32_t> layers;
  for (Hook& hook : hooks) {
    if (hook.mechanism != Hook::Mechanism::probe || hook.is_return_probe()) continue;
    hook.layer = layers[{&hook.target(), hook.site().address + hook.landing_pad()}]++;
  }
  return hooks;
}

/// In the kernel it saves only the registers of the arguments and the result. Its return probes
/// follow a few calls at once for each function, which is all that those of a glob would get.
bool suits_many(const Hook& hook, const Job& job) {
  if (hook.source->tap == nullptr || hook.bounds_scope) return false;
  if (hook.in_program()) return !hook.is_return_probe() && !hook.needs_pages();
  if (hook.is_return_probe() && !hook.source->tap->plan.is_from_glob) return false;
  const auto is_unsaved = [&](const probe::Expr& word) {
    if (hook.is_return_probe()) return is_beyond_result(word, hook.target().architecture());
    return is_beyond_arguments(word, hook.target().architecture(), SIZE_MAX);
  };
  const bool is_line_pair = hook.source->tap->entry && !hook.source->tap->is_return;
  return !job.has_stacks && !is_line_pair && !any_word(hook, is_unsaved) &&
         function_starting_at(hook).has_value();
}

std::optional<Kernel::Function> trampoline_for(const Hook& hook, const Job& job, Kernel& kernel) {
  const probe::Tap* tap = hook.source->tap;
  if (tap == nullptr || hook.target().image().kind != probe::Image::Kind::kernel) return {};
  if (job.has_stacks || !job.scope.empty() || (tap->entry && !tap->is_return)) return {};
  const arch::Architecture& machine = hook.target().architecture();
  const auto symbol = function_starting_at(hook);
  if (!symbol || may_serve_helpers(symbol->name) || !hook.running_address(kernel)) return {};
  if (hook.target().symbols().named(symbol->name).size() != 1) return {};
  const auto function = kernel.function(std::string(symbol->name));
  if (!function || function->parameters > machine.argument_registers.size()) return {};
  const auto is_unsaved = [&](const probe::Expr& word) {
    return hook.is_return_probe() ? is_beyond_result(word, machine)
                                  : is_beyond_arguments(word, machine, function->parameters);
  };
  return any_word(hook, is_unsaved) ? std::nullopt : function;
}

}  // namespace bpf
