#include "probe/snapshot.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/file.h"
#include "probe/value/site_values.h"

namespace probe {
namespace {

/// Adds the names of the term's variables.
void check_and_list(const Term& term, std::vector<Word>& variables) {
  const bool is_of_probe = term.kind == Term::Kind::machine ||
                           (term.kind == Term::Kind::special && term.name.text != "comm");
  if (is_of_probe) {
    fail(term.span, fmt::format("{} has a value only at a probe", term.span.text()),
         "name a global variable; 'ktrace watch' reads values at a function");
  }
  if (term.kind == Term::Kind::variable) variables.push_back(term.name);
  for (const Term& operand : term.operands) check_and_list(operand, variables);
}

/// The loaded modules that have a variable of this name.
std::vector<std::string> modules_with(const std::string& name) {
  const elf::Kallsyms kallsyms(base::try_read_file("/proc/kallsyms").value_or(""));
  std::vector<std::string> holders;
  for (const auto& [module, symbols] : kallsyms.modules()) {
    const auto is_meant = [&](const elf::Symbol& each) {
      return each.name == name && !each.is_function();
    };
    if (!module.empty() && std::ranges::any_of(symbols, is_meant)) holders.emplace_back(module);
  }
  return holders;
}

/// A module sees the kernel's variables too.
Target& holder_of(const std::vector<Word>& variables, Targets& targets) {
  Target& chosen = targets.chosen();
  for (const Word& name : variables) {
    if (chosen.is_module() || !chosen.symbols().named(name.text).empty()) continue;
    const std::vector<std::string> holders = modules_with(name.text);
    if (holders.size() > 1) {
      fail(name.span,
           fmt::format("the modules {} and {} both have '{}'", holders[0], holders[1], name.text),
           fmt::format("choose one, as in -m {}", holders[0]));
    }
    if (!holders.empty()) return targets.of({.module = {holders[0], name.span}});
  }
  return chosen;
}

}  // namespace

Tap tap_without_place(std::vector<Output> outputs, Target& target) {
  const base::Span span = outputs.front().span;
  return {.plan = {.spec = span,
                   .target = &target,
                   .event = {"ktrace", "memory"},
                   .sites = {{.outputs = std::move(outputs)}}}};
}

Tap plan_snapshot(const std::vector<Argument>& arguments, Targets& targets, bool decodes_unasked) {
  std::vector<Word> variables;
  for (const Argument& argument : arguments) check_and_list(argument.value, variables);
  Target& target = holder_of(variables, targets);
  if (!target.is_running())
    fail({}, fmt::format("{} is not loaded, so it has no memory", target.title()), "load it first");

  const Site nowhere;
  SiteValues found = values_at(nowhere, arguments, target, {.decodes_unasked = decodes_unasked});
  if (found.values.empty())
    fail(arguments.front().span, "this expression has no value that can be read");
  std::vector<Output> outputs;
  for (SiteValue& value : found.values) outputs.push_back(std::move(value.output));
  return tap_without_place(std::move(outputs), target);
}

NextWords complete_global(std::string_view text, Targets& targets) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const std::string head(text.begin(),
                         std::find_if_not(text.rbegin(), text.rend(), in_word).base());
  NextWords next{.start = head.size()};
  Target& target = targets.chosen();
  if (head.ends_with(':')) {
    next.words.assign(kTypeNames.begin(), kTypeNames.end());
  } else if (head.ends_with("->") || head.ends_with('.')) {
    const std::vector<Argument> arguments = parse_arguments(head + '*');
    const Term* term = &arguments.back().value;
    while (term->name.text != "*" && !term->operands.empty()) term = term->operands.data();
    const Site nowhere;
    const Object record = Evaluator(target, nowhere).record_of(*term);
    for (const dwarf::Member& member : visible_members(record.type))
      next.words.push_back(member.name);
  } else {
    for (const elf::Symbol& symbol : target.symbols().all()) {
      if (symbol.kind == elf::Symbol::Kind::object &&
          symbol.name.starts_with(text.substr(next.start)))
        next.words.emplace_back(symbol.name);
    }
  }
  return next;
}

}  // namespace probe
