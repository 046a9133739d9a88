#include "probe/watchpoint.h"

#include <fmt/core.h>

#include <algorithm>

#include "probe/site/functions.h"
#include "probe/site/source_lines.h"
#include "probe/site/system_calls.h"
#include "probe/snapshot.h"

// A value's Expr is arithmetic on one load, whose address may take further loads. That load is the
// memory to watch, and the arithmetic, with a word in its place, turns the memory into the value:
//
//   inode->i_mode      load(di, 2)                        word
//   task->in_execve    bits(load(di + 2340, 4), 3, 1)     bits(word, 3, 1)
namespace probe {
namespace {

/// Those that are not part of another's address.
void find_outer_loads(const Expr& word, std::vector<Expr>& loads) {
  if (word.kind != Expr::Kind::load) {
    for (const Expr& operand : word.operands) find_outer_loads(operand, loads);
  } else if (std::ranges::count(loads, word) == 0) {
    loads.push_back(word);
  }
}

Expr with_word(Expr value, const Expr& memory, const Expr& word) {
  if (value == memory) return word;
  for (Expr& operand : value.operands) operand = with_word(std::move(operand), memory, word);
  return value;
}

[[noreturn]] void refuse_width(const base::Span& span) {
  fail(span,
       fmt::format("'{}' is too wide to watch: a watchpoint covers one number of up to 8 bytes",
                   span.text()),
       "name one member or element of it");
}

/// The load that the output is made of.
Expr memory_of(const Output& output) {
  if (output.shape.kind != Shape::Kind::number) refuse_width(output.span);
  std::vector<Expr> loads;
  find_outer_loads(output.source, loads);
  const auto is_foreign = [](const Expr& word) {
    return word.operands.empty() && !word.is_constant();
  };
  if (loads.size() != 1 || with_word(output.source, loads[0], constant(0)).contains(is_foreign)) {
    fail(output.span, fmt::format("'{}' is not one place in memory", output.title),
         "name a global variable, or a member or an element behind a pointer");
  }
  return loads[0];
}

/// Gives the plan's sites the outputs of a finder in place of their value.
void ask_for_address(Plan& plan) {
  for (PlanSite& site : plan.sites) {
    const Output value = site.outputs.front();
    const Expr memory = memory_of(value);
    site.outputs = {
        {.name = Watchpoint::kAddress, .source = memory.operands[0], .span = value.span},
        {.name = Watchpoint::kContents, .source = memory, .span = value.span}};
  }
}

/// A function's locals are not yet set at its start. Nothing if no line can read the value either.
std::optional<Taps> at_first_live_line(Spec spec, Targets& targets, bool decodes_unasked) {
  const Point point = spec.point;
  Target& target = targets.of(point);
  const bool is_start = point.kind == Point::Kind::function && !point.is_return && !point.line &&
                        !point.pattern && !point.offset && !names_many(point);
  if (!is_start || target.debug_info() == nullptr) return std::nullopt;
  Warnings ignored;
  const SiteSearch search{target, ignored, false, targets.choice().source};
  std::vector<SourceLines> sources =
      SourceLines::of_function(find_functions(point, search).front(), point, search);
  if (sources.size() != 1) return std::nullopt;
  for (const unsigned line : sources[0].lines()) {
    if (line <= sources[0].first_line()) continue;
    spec.point.line = line - sources[0].first_line();
    try {
      return resolve_taps(spec, targets, {}, decodes_unasked);
    } catch (const base::Error&) {
      // A later line may have it.
    }
  }
  return std::nullopt;
}

Tap finder_at(const std::string& at, const Argument& argument, Targets& targets,
              bool decodes_unasked, Warnings& warnings) {
  Spec spec = parse_spec(at);
  if (!spec.arguments.empty()) {
    fail(spec.arguments[0].span, "--at takes a place, and no values",
         "the value to watch goes before it");
  }
  take_as_system_call(spec.point, targets, warnings);
  spec.arguments = {argument};
  std::optional<Taps> taps;
  try {
    taps = resolve_taps(spec, targets, {}, decodes_unasked);
  } catch (const base::Error&) {
    taps = at_first_live_line(spec, targets, decodes_unasked);
    if (!taps) throw;
  }
  if (taps->all.size() != 1) {
    fail(spec.point.span, fmt::format("this makes {} events, and --at takes one", taps->all.size()),
         "name one function, as in FUNC@FILE");
  }
  std::ranges::move(taps->warnings, std::back_inserter(warnings));
  return std::move(taps->all.front());
}

}  // namespace

Watchpoint plan_watchpoint(std::string_view expression, const std::optional<std::string>& at,
                           Targets& targets, bool decodes_unasked) {
  const std::vector<Argument> arguments = parse_arguments(expression);
  if (arguments.size() > 1)
    fail(arguments[1].span, "one value is watched at a time", "start a run for each");
  Watchpoint made{.span = arguments[0].value.span, .needs_hit = at.has_value()};
  made.finder = at ? finder_at(*at, arguments[0], targets, decodes_unasked, made.warnings)
                   : plan_snapshot(arguments, targets, decodes_unasked);

  // A return reads its function's parameters at the entry.
  Tap& finder = made.finder;
  Plan& reader = finder.plan.outputs().empty() && finder.entry ? *finder.entry : finder.plan;
  if (reader.outputs().size() != 1) refuse_width(made.span);
  const Output value = reader.outputs().front();
  const Expr memory = memory_of(value);
  made.name = value.name;
  made.size = memory.size;
  ask_for_address(reader);

  const auto from_word = [&](const char* name, std::uint64_t number) {
    Output output = value;
    output.name = name;
    output.source = with_word(value.source, memory, leaf(Expr::Kind::argument, number));
    return output;
  };
  made.writes = tap_without_place({from_word(Watchpoint::kOld, Watchpoint::kOldWord),
                                   from_word(Watchpoint::kNew, Watchpoint::kNewWord)},
                                  *reader.target);
  made.writes.is_watchpoint = true;
  return made;
}

}  // namespace probe
