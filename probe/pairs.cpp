#include "probe/pairs.h"

#include <fmt/core.h>

#include <algorithm>

#include "arch/architecture.h"
#include "base/text.h"
#include "probe/naming.h"
#include "probe/site/exits.h"
#include "probe/site/tracepoints.h"
#include "probe/target/barriers.h"
#include "probe/value/frame.h"
#include "probe/value/site_values.h"

namespace probe {
namespace {

bool mentions_result(const Term& term) {
  return (term.kind == Term::Kind::special && term.name.text == "retval") ||
         std::ranges::any_of(term.operands, mentions_result);
}

bool mentions_variables(const Term& term) {
  const std::string& name = term.name.text;
  return term.kind == Term::Kind::variable ||
         (term.kind == Term::Kind::special &&
          (name.starts_with("arg") || name == "params" || name == "vars")) ||
         std::ranges::any_of(term.operands, mentions_variables);
}

bool mentions(const Argument& argument, bool (*test)(const Term&)) {
  return test(argument.value) || (argument.format.count && test(*argument.format.count));
}

bool follows_pointer(const Term& term) {
  using enum Term::Kind;
  if (term.kind == address_of || term.kind == size_of) return false;
  return term.kind == arrow || term.kind == index || term.kind == dereference ||
         term.kind == load || term.kind == user_load ||
         std::ranges::any_of(term.operands, follows_pointer);
}

/// Whether the first site of the spec can record this argument.
bool can_read(const Spec& spec, const Argument& argument, Targets& targets,
              const OutputCheck& check, bool no_inlines = true) {
  Target& target = targets.of(spec.point);
  Warnings ignored;
  try {
    const auto groups =
        find_sites(spec.point, {target, ignored, no_inlines, targets.choice().source});
    return !values_at(groups.front().sites.front(), {argument}, target, {check}).values.empty();
  } catch (const base::Error&) {
    return false;
  }
}

Expr stack_pointer_of(const Target& target) {
  return reg(target.architecture().stack_pointer);
}

/// The caller's stack pointer, at a function's first instruction or at one that returns.
Expr outer_stack(const Target& target) {
  return plus(stack_pointer_of(target), target.architecture().entry_stack_depth);
}

/// A call is known by its caller's stack pointer, which recursion, interrupts and migration cannot
/// confuse. Go moves its stacks, so there it is the goroutine and the depth within its stack.
Expr call_at(const Expr& caller_stack, const Target& target) {
  if (!target.is_go()) return caller_stack;
  constexpr std::uint64_t kStackTop = 8;  // The offset of stack.hi in the runtime's struct g.
  constexpr std::uint64_t kDepthBits = 24;
  const Expr goroutine = reg(target.architecture().goroutine_register);
  const Expr depth = binary(Operator::sub, load(plus(goroutine, kStackTop), 8), caller_stack);
  return binary(Operator::add, binary(Operator::shl, goroutine, constant(kDepthBits)), depth);
}

/// The same anywhere in a function, by its unwind information.
Expr call_within(const Plan& plan, const PlanSite& site) {
  Target& target = *plan.target;
  const Site place = site_at(site.address, target);
  try {
    const Expr stack = Frame(target, place).caller_stack();
    if (split_offset(stack).first.kind == Expr::Kind::reg) return call_at(stack, target);
  } catch (const base::Error&) {
    // It is refused below.
  }
  fail(plan.spec, fmt::format("a value is known only from the function's entry, and at {} the call "
                              "cannot be matched with its entry",
                              target.describe(site.address)));
}

/// Go's first site lies past the prologue, since its entry runs again when the stack has grown.
Expr call_at_entry(const Plan& entry, const PlanSite& site) {
  const Target& target = *entry.target;
  if (target.is_go() && target.debug_info() != nullptr) return call_within(entry, site);
  return call_at(outer_stack(target), target);
}

/// A call that an exception ended leaves its entry behind. Another function may then reach a shared
/// exit with the same stack pointer, but not with the same return address.
Expr with_return_address(const Expr& call, const Target& target) {
  if (target.is_go()) return call;
  return binary(Operator::add, call,
                binary(Operator::shl, return_address(target.machine()), constant(32)));
}

/// What a return probe would read as `word`, one instruction earlier.
Expr before_return(const Expr& word, const Target& target) {
  if (word.is_stack_pointer(target.machine())) return outer_stack(target);
  if (word.kind == Expr::Kind::stack_slot)
    return load(plus(outer_stack(target), 8 * word.number), 8);
  if (word.kind == Expr::Kind::result) return reg(target.architecture().result_register);
  if (word.kind == Expr::Kind::pc) return return_address(target.machine());
  Expr earlier = word;
  for (Expr& operand : earlier.operands) operand = before_return(operand, target);
  const bool adds_constant = earlier.kind == Expr::Kind::binary && earlier.op == Operator::add &&
                             earlier.operands[1].is_constant();
  return adds_constant ? plus(earlier.operands[0], earlier.operands[1].number) : earlier;
}

/// `plan` with only the sites that `other` has too.
Plan at_sites_of(Plan plan, const Plan& other) {
  std::erase_if(plan.sites, [&](const PlanSite& site) {
    return std::ranges::count(other.sites, site.address, &PlanSite::address) == 0;
  });
  return plan;
}

/// Whether the user wrote @exit after the value that starts there.
bool is_marked_exit(const Spec& spec, std::size_t begin) {
  return std::ranges::any_of(spec.arguments, [&](const Argument& each) {
    return each.at_exit && each.value.span.begin == begin;
  });
}

/// `$retval->len` or `p->len@exit` would share a name with `len` at the entry.
void separate_names(Plan& exit, const Plan& entry, const Spec& spec) {
  const auto is_in = [](const Plan& plan, const std::string& name) {
    return std::ranges::count(plan.outputs(), name, &Output::name) > 0;
  };
  for (std::size_t index = 0; index < exit.outputs().size(); ++index) {
    const std::string& old = exit.outputs()[index].name;
    if (!is_in(entry, old)) continue;
    const char* prefix =
        is_marked_exit(spec, exit.outputs()[index].span.begin) ? "exit_" : "retval_";
    const std::string name =
        free_name(to_identifier(prefix + old, schema::kMaxFieldName), schema::kMaxFieldName,
                  [&](const std::string& each) { return is_in(entry, each) || is_in(exit, each); });
    for (PlanSite& site : exit.sites) site.outputs[index].name = name;
  }
}

class TapMaker {
 public:
  TapMaker(const Spec& spec, Targets& targets, const OutputCheck& check, bool decodes_unasked)
      : spec_(spec), targets_(targets), check_(check), decodes_unasked_(decodes_unasked) {}

  Taps make() {
    spec_.point.is_return ? add_returns() : add_places();
    return std::move(taps_);
  }

 private:
  std::vector<Plan> plans_of(const Spec& spec, bool no_inlines);
  [[nodiscard]] bool is_read_at_entry(const Argument& argument, const Spec& at_entry) const;
  void add_places();
  void add_returns();
  void add_return(Tap tap);
  void note_entry_memory(const Spec& at_entry, const Plan& entry);
  bool move_to_exits(Tap& tap);

  const Spec& spec_;
  Targets& targets_;
  const OutputCheck& check_;
  bool decodes_unasked_;
  Taps taps_;
};

std::vector<Plan> TapMaker::plans_of(const Spec& spec, bool no_inlines) {
  Resolution result = resolve({spec}, targets_,
                              {.no_inlines = no_inlines,
                               .with_entry_values = !no_inlines,
                               .check = check_,
                               .decodes_unasked = decodes_unasked_});
  std::ranges::move(result.warnings, std::back_inserter(taps_.warnings));
  taps_.skipped = std::max(taps_.skipped, result.skipped.size());
  return std::move(result.plans);
}

void TapMaker::add_places() {
  for (Plan& plan : plans_of(spec_, false)) {
    Tap& tap = taps_.all.emplace_back(Tap{.plan = std::move(plan)});
    if (tap.entry_registers().empty()) continue;
    Plan& entry = tap.entry.emplace(tap.plan);
    entry.sites.clear();
    for (PlanSite& site : tap.plan.sites) {
      site.call = call_within(tap.plan, site);
      if (site.function == 0 ||
          std::ranges::count(entry.sites, site.function, &PlanSite::address) > 0) {
        continue;
      }
      entry.sites.push_back({.address = site.function,
                             .function = site.function,
                             .label = "the entry of " + site.label,
                             .symbol = site.symbol,
                             .call = call_at(outer_stack(*entry.target), *entry.target)});
    }
  }
}

/// Parameters are gone when a function returns, so a second probe reads them at its entry.
bool TapMaker::is_read_at_entry(const Argument& argument, const Spec& at_entry) const {
  const Term& value = argument.value;
  if (argument.at_exit || !mentions(argument, mentions_variables)) return false;
  // At the exit, a result without its dollar is told the cure.
  if (value.kind == Term::Kind::variable && value.name.text == "retval" &&
      !can_read(at_entry, argument, targets_, check_)) {
    return false;
  }
  const bool is_list = value.kind == Term::Kind::special;
  return is_list || base::is_glob(spec_.point.name.text) ||
         !can_read(spec_, argument, targets_, check_);
}

void TapMaker::add_returns() {
  Spec at_exit = spec_;
  at_exit.arguments.clear();
  Spec at_entry = at_exit;
  at_entry.point.is_return = false;
  bool has_entry_first = false;
  for (Argument argument : spec_.arguments) {
    // A value of both ends, such as (count - $retval), can only be had at the return.
    if (!argument.at_exit && mentions(argument, mentions_result)) argument.at_exit = argument.span;
    const bool needs_entry = is_read_at_entry(argument, at_entry);
    if (needs_entry && at_exit.arguments.empty()) has_entry_first = true;
    (needs_entry ? at_entry : at_exit).arguments.push_back(argument);
  }
  const std::vector<Plan> exits = plans_of(at_exit, false);
  const std::vector<Plan> entries = plans_of(at_entry, true);
  for (const Plan& exit : exits) {
    for (const Plan& entry : entries) {
      const auto is_shared = [&](const PlanSite& site) {
        return std::ranges::count(entry.sites, site.address, &PlanSite::address) > 0;
      };
      if (std::ranges::none_of(exit.sites, is_shared)) continue;
      add_return({.plan = at_sites_of(exit, entry),
                  .entry = at_sites_of(entry, exit),
                  .is_return = true,
                  .has_entry_first = has_entry_first});
    }
  }
  if (taps_.all.empty()) fail(spec_.span, "no call has all of these values and a return to probe");
  note_entry_memory(at_entry, entries.front());
}

/// Whoever reads through a parameter at a return may be after what the call wrote there.
void TapMaker::note_entry_memory(const Spec& at_entry, const Plan& entry) {
  for (const Argument& argument : at_entry.arguments) {
    const base::Span& value = argument.value.span;
    const auto is_written = [&](const Output& output) {
      return output.may_be_written && output.span.begin == value.begin;
    };
    if (!follows_pointer(argument.value) && std::ranges::none_of(entry.outputs(), is_written))
      continue;
    taps_.warnings.push_back(
        {.message = "at a return, the memory behind a parameter is shown as it was at the entry",
         .hint = fmt::format("for what the call left there, write {}{}@exit", value.text(),
                             argument.is_user ? "@user" : "")});
    return;
  }
}

void TapMaker::add_return(Tap tap) {
  const Target& target = *tap.plan.target;
  separate_names(tap.plan, *tap.entry, spec_);
  for (PlanSite& site : tap.entry->sites) site.call = call_at_entry(*tap.entry, site);
  for (PlanSite& site : tap.plan.sites) site.call = stack_pointer_of(target);
  if (target.is_program() && !move_to_exits(tap)) {
    ++taps_.skipped;
    return;
  }
  taps_.all.push_back(std::move(tap));
}

/// The kernel's return probe is left to a function whose exits are not all known, in a program that
/// it cannot harm. Elsewhere the exits are better too: that probe follows only 64 nested calls.
/// False if the function has no return to probe.
bool TapMaker::move_to_exits(Tap& tap) {
  const Target& target = *tap.plan.target;
  Barriers barriers(target);
  std::vector<PlanSite> sites;
  bool is_complete = true;
  for (const PlanSite& start : tap.plan.sites) {
    const Exits exits = find_exits(target, start.address);
    is_complete = is_complete && exits.is_complete;
    for (const Exit& exit : exits.all) {
      if (std::ranges::count(sites, exit.address, &PlanSite::address) > 0) continue;
      if (barriers.at(exit.address)) {
        is_complete = false;
        continue;
      }
      PlanSite& site = sites.emplace_back(start);
      site.function = start.address;
      site.address = exit.address;
      site.is_shared_exit = exit.is_shared;
      site.call = with_return_address(call_at(outer_stack(target), target), target);
      for (Output& output : site.outputs) {
        output.source = before_return(output.source, target);
        for (Expr& operand : output.operands) operand = before_return(operand, target);
      }
    }
  }
  tap.may_miss_returns = !is_complete;
  const bool is_hazard = return_hazard(target).has_value();
  if (!is_hazard && (!is_complete || sites.empty())) return true;
  if (sites.empty() && !tap.plan.is_from_glob) {
    fail(spec_.span,
         fmt::format("'{}' has no return instruction, and the kernel's return probe could crash {}",
                     spec_.point.name.text, target.title()),
         "if it ends in a tail call, probe the return of that function");
  }
  for (PlanSite& site : tap.entry->sites) site.call = with_return_address(*site.call, target);
  tap.plan.sites = std::move(sites);
  tap.plan.is_return = false;
  return !tap.plan.sites.empty();
}

}  // namespace

std::set<std::uint64_t> Tap::entry_registers() const {
  std::set<std::uint64_t> registers;
  for (const PlanSite& site : plan.sites) {
    for (const Output& output : site.outputs) {
      (void)output.contains([&](const Expr& word) {
        if (word.kind == Expr::Kind::at_entry) registers.insert(word.number);
        return false;
      });
    }
  }
  return registers;
}

Taps resolve_taps(const Spec& spec, Targets& targets, const OutputCheck& check,
                  bool decodes_unasked) {
  return TapMaker(spec, targets, check, decodes_unasked).make();
}

Taps resolve_tracepoint(const Spec& spec, Targets& targets, bool decodes_unasked) {
  if (spec.event) fail(spec.event.span, "a tracepoint keeps its name", "leave out this one");
  Target& target = targets.of(spec.point);
  const Site site = tracepoint_site(spec.point, target);
  SiteValues found = values_at(site, spec.arguments, target, {.decodes_unasked = decodes_unasked});
  PlanSite planned{.label = site.label};
  for (SiteValue& value : found.values) {
    const auto is_of_machine = [](const Expr& word) {
      using enum Expr::Kind;
      return word.kind == reg || word.kind == pc || word.kind == status || word.kind == stack ||
             word.kind == stack_slot;
    };
    if (value.output.contains(is_of_machine)) {
      fail(value.output.span, "a tracepoint has no registers and no stack to read",
           fmt::format("'kprobe vars {}' lists its arguments", site.label));
    }
    planned.outputs.push_back(std::move(value.output));
  }
  Taps taps{.warnings = std::move(found.notes)};
  for (const auto& [name, reason] : found.left_out)
    taps.warnings.push_back({"left out: " + reason});
  taps.all.push_back({.plan = {.spec = spec.span,
                               .target = &target,
                               .event = {spec.point.provider.text, spec.point.name.text},
                               .sites = {std::move(planned)}}});
  return taps;
}

void add_default_values(Spec& spec, Targets& targets, const OutputCheck& check) {
  if (!spec.arguments.empty() || base::is_glob(spec.point.name.text)) return;
  const std::vector<Argument> defaults = parse_spec("f $params $retval").arguments;
  Spec at_entry = spec;
  at_entry.point.is_return = false;
  if (can_read(at_entry, defaults[0], targets, check, spec.point.is_return))
    spec.arguments.push_back(defaults[0]);
  if (can_read(spec, defaults[1], targets, check)) spec.arguments.push_back(defaults[1]);
}

Expr return_address(unsigned machine) {
  const std::optional<unsigned> link = arch::of(machine).link_register;
  return link ? reg(*link) : load(reg(arch::of(machine).stack_pointer), 8);
}

}  // namespace probe
