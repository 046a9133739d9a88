#include "why/taps.h"

#include <algorithm>
#include <map>

#include "trace/format/probe_format.h"

namespace why {
namespace {

/// For each of many return probes. The kernel's own default is a few for each CPU.
constexpr unsigned kCallsInFlight = 256;

std::vector<probe::Output> return_words(const probe::Target& target, bool is_at_exit) {
  const arch::Architecture& machine = target.architecture();
  const std::uint64_t popped = is_at_exit ? machine.entry_stack_depth : 0;
  return {word_output(kStackField, plus(probe::reg(machine.stack_pointer), popped)),
          word_output(kValueField, probe::reg(machine.result_register))};
}

probe::Tap return_tap(probe::Target& target, std::vector<probe::PlanSite> sites) {
  probe::Tap tap = tap_at(target, std::move(sites));
  tap.is_return = tap.plan.is_return = true;
  add_return_words(tap);
  return tap;
}

/// An old kernel's return probe does not tell where it returns to, so the engine keeps that from
/// the entry. After a tail call two functions have the same stack pointer, so each has a mark too.
void add_entries(probe::Tap& tap) {
  constexpr unsigned kMarkShift = 48;
  const arch::Architecture& machine = tap.plan.target->architecture();
  probe::Plan& entry = tap.entry.emplace(tap.plan);
  entry.is_return = false;
  for (std::uint64_t index = 0; index < entry.sites.size(); ++index) {
    const probe::Expr call = plus(probe::reg(machine.stack_pointer), index << kMarkShift);
    tap.plan.sites[index].call = call;
    entry.sites[index].call = plus(call, machine.entry_stack_depth);
    entry.sites[index].outputs.clear();
  }
}

}  // namespace

probe::Output word_output(std::string name, probe::Expr source) {
  return {.name = std::move(name), .source = std::move(source)};
}

probe::PlanSite site_in(const probe::Target& target, std::uint64_t address,
                        std::vector<probe::Output> outputs) {
  const std::optional<elf::Symbol> symbol = target.symbols().function_at(address);
  return {.address = address,
          .function = symbol ? symbol->address : 0,
          .label = target.describe(address),
          .symbol = symbol ? std::string(symbol->name) : "",
          .outputs = std::move(outputs)};
}

probe::Tap tap_at(probe::Target& target, std::vector<probe::PlanSite> sites) {
  return {.plan = {.target = &target,
                   .event = {"probe", "why"},
                   .is_from_glob = true,
                   .sites = std::move(sites)}};
}

bool was_refused(live::Stream& stream, const probe::Target& target, std::uint64_t address) {
  const std::vector<probe::Skipped>& refused = stream.engine().refused();
  return !refused.empty() &&
         std::ranges::count(refused, target.describe(address), &probe::Skipped::function) > 0;
}

void add_return_words(probe::Tap& tap) {
  for (probe::PlanSite& site : tap.plan.sites) {
    std::ranges::move(return_words(*tap.plan.target, tap.is_at_exits()),
                      std::back_inserter(site.outputs));
  }
}

bpf::Hooking sweep_of(KernelCode& kernel, const std::set<std::uint64_t>& functions) {
  bpf::Hooking hooking{.kind = bpf::Hooking::Kind::functions, .lacks_stack = true};
  for (const std::uint64_t function : functions)
    hooking.functions.push_back(kernel.sweepable().at(function));
  return hooking;
}

std::vector<live::Subject> return_subjects(KernelCode& kernel,
                                           const std::set<std::uint64_t>& functions) {
  if (functions.empty()) return {};
  if (KernelCode::can_sweep()) {
    return {{.tap = return_tap(kernel.kernel(), {{.label = "many functions"}}),
             .hooking = sweep_of(kernel, functions)}};
  }
  std::map<probe::Target*, std::vector<probe::PlanSite>> sites;
  for (const std::uint64_t function : functions) {
    const KernelCode::Home home = kernel.home_of(*kernel.symbol_at(function)).value();
    sites[home.target].push_back(site_in(*home.target, home.address, {}));
  }
  std::vector<live::Subject> subjects;
  for (auto& [target, own] : sites) {
    probe::Tap tap = return_tap(*target, std::move(own));
    if (live::returns_lack_stacks()) add_entries(tap);
    subjects.push_back({.tap = std::move(tap),
                        .hooking = {.lacks_stack = true, .calls_in_flight = kCallsInFlight}});
  }
  return subjects;
}

WordReader::WordReader(const trace::model::EventType& type) {
  if (type.format == nullptr) return;
  const auto first_of = [&](const char* one, const char* other) {
    const trace::format::Field* field = type.format->find(one);
    return field != nullptr ? field : type.format->find(other);
  };
  stack = type.format->find(kStackField);
  value = type.format->find(kValueField);
  address = first_of(trace::format::kProbeFunctionField, trace::format::kProbeIpField);
  caller = first_of(kCallerField, trace::format::kProbeCallerField);
}

}  // namespace why
