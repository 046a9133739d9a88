#include "probe/query/queries.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "probe/site/source_lines.h"
#include "probe/site/tracepoints.h"
#include "probe/target/barriers.h"
#include "probe/value/globals.h"
#include "probe/value/site_values.h"

namespace probe {
namespace {

struct LineRange {
  std::string point;
  unsigned first = 0;
  unsigned last = UINT32_MAX;
};

LineRange split_range(std::string_view typed) {
  typed = base::trim(typed);
  const std::size_t colon = typed.rfind(':');
  const std::string_view numbers =
      colon == std::string_view::npos ? "" : base::trim(typed.substr(colon + 1));
  const std::size_t dash = numbers.find_first_of("-+");
  const auto first = base::parse_integer<unsigned>(base::trim(numbers.substr(0, dash)));
  if (!first) return {std::string(typed)};
  LineRange range{std::string(typed.substr(0, colon)), *first};
  if (dash == std::string_view::npos || dash + 1 == numbers.size()) return range;
  const auto second = base::parse_integer<unsigned>(base::trim(numbers.substr(dash + 1)));
  if (second) range.last = numbers[dash] == '-' ? *second : *first + *second - 1;
  if (!second || range.last < range.first || (numbers[dash] == '+' && *second == 0)) {
    fail({}, fmt::format("'{}' is not a range of lines", numbers),
         "write FIRST-LAST or FIRST+COUNT");
  }
  return range;
}

/// The line of the brace that closes the function, which the debuginfo need not mention.
unsigned last_line_of(const SourceText& text, unsigned first, unsigned last_with_code) {
  const auto indent_of = [&](unsigned line) {
    return text.lines[line - 1].find_first_not_of(" \t");
  };
  if (last_with_code == first || first > text.lines.size()) return last_with_code;
  for (unsigned line = last_with_code; line <= text.lines.size(); ++line) {
    if (indent_of(line) <= indent_of(first) && text.lines[line - 1][indent_of(line)] == '}')
      return line;
  }
  return last_with_code;
}

/// An aggregate counts as there if any of it is.
Absence absence_of(const Object& object, Evaluator& evaluator, const OutputCheck& check) {
  const dwarf::TypePtr type = object.type ? underlying(object.type) : nullptr;
  const bool is_aggregate = type && (type->is_record() || type->kind == dwarf::Type::Kind::array);
  const auto is_there = [](const Piece& piece) {
    return piece.kind != Piece::Kind::missing && !piece.expr.needs_entry();
  };
  if (is_aggregate && std::ranges::any_of(object.pieces, is_there)) return {};
  try {
    if (is_aggregate) (void)object.read(1);
    (void)output_for(object, is_aggregate ? Format{.name = {"u8", {}}} : Format(), evaluator,
                     {check});
  } catch (const base::Error& error) {
    std::string reason = error.what();
    const std::string subject = fmt::format("'{}' ", object.name);
    return {reason.starts_with(subject) ? reason.substr(subject.size()) : reason,
            error.diagnostic().hint};
  }
  return {};
}

}  // namespace

std::vector<Listing> list_lines(std::string_view typed, Targets& targets, Warnings& warnings) {
  const LineRange range = split_range(typed);
  Point point = parse_spec(range.point).point;
  if (point.kind != Point::Kind::function || point.offset || point.line || point.pattern ||
      point.is_return) {
    fail(point.span, "expected a function or a file", "write FUNC, FUNC:3-9 or FILE:470-480");
  }
  if (const Point with_line = parse_spec(range.point + ":1").point;
      with_line.kind == Point::Kind::file) {
    point.kind = Point::Kind::file;
    point.file = {with_line.file.text, point.span};
  }
  Target& target = targets.of(point);
  const SiteSearch search{target, warnings, false, targets.choice().source,
                          targets.choice().progress};
  std::vector<std::pair<std::string, SourceLines>> sources;
  if (point.kind == Point::Kind::file)
    sources.emplace_back("", SourceLines::of_file(point.file, search));
  for (const NamedFunction& function :
       sources.empty() ? find_functions(point, search) : std::vector<NamedFunction>()) {
    for (SourceLines& source : SourceLines::of_function(function, point, search))
      sources.emplace_back(function.name, std::move(source));
  }
  Barriers barriers(target);
  const auto is_allowed = [&](const Site& site) { return !barriers.at(site.address); };
  std::vector<Listing> all;
  for (auto& [function, source] : sources) {
    const SourceText text = source.text(point.span);
    const std::set<unsigned> with_code = source.lines();
    const std::uint64_t base = source.first_line();
    std::uint64_t last = std::min<std::uint64_t>(base + range.last, text.lines.size());
    if (base != 0)
      last = std::min<std::uint64_t>(
          last, last_line_of(text, source.first_line(),
                             with_code.empty() ? source.first_line() : *with_code.rbegin()));
    Listing& listing = all.emplace_back(Listing{function, source.file().path, source.first_line()});
    for (std::uint64_t each = std::max<std::uint64_t>(base + range.first, 1); each <= last;
         ++each) {
      const auto line = static_cast<unsigned>(each);
      const bool is_probeable = with_code.contains(line)
                                    ? std::ranges::any_of(source.sites(line), is_allowed)
                                    : line == base;
      listing.lines.push_back({line, text.lines[line - 1], is_probeable});
    }
    if (listing.lines.empty())
      fail(point.span, fmt::format("{} ends before its line {}", range.point, range.first));
  }
  return all;
}

std::vector<SiteVariables> list_variables(const Point& typed, bool with_globals, Targets& targets,
                                          Warnings& warnings, const OutputCheck& check) {
  const Point point = as_tracepoint(typed, targets).value_or(typed);
  const bool is_tracepoint = point.kind == Point::Kind::tracepoint;
  Target& target = targets.of(point);
  std::vector<SiteVariables> all;
  for (const SiteGroup& group : find_sites(
           point, {target, warnings, false, targets.choice().source, targets.choice().progress})) {
    for (const Site& site : group.sites) {
      SiteVariables& listed = all.emplace_back(
          SiteVariables{site.label, is_tracepoint ? site.label : target.describe(site.address)});
      Evaluator evaluator(target, site);
      Variables& variables = evaluator.variables();
      const auto add = [&](const Object& object, const char* kind) {
        const dwarf::TypePtr type =
            object.type ? object.type : dwarf::integer_type("x64", 8, false);
        listed.variables.push_back(
            {object.name, spell(type), spell(type, object.name), kind,
             absence_of(object, evaluator, is_tracepoint ? OutputCheck() : check)});
      };
      if (site.kind == Site::Kind::return_ && variables.has_result())
        add(variables.return_value(point.span), "result");
      for (const Object& object : variables.parameters(point.span)) add(object, "parameter");
      for (const Object& object : variables.locals()) add(object, "local");
      if (with_globals && !target.is_program() && target.types() != nullptr)
        add(variables.running_task(point.span), "global");
      for (const dwarf::Die& global :
           with_globals ? globals_in_view(site) : std::vector<dwarf::Die>()) {
        add(global_of(global, variables.frame()), "global");
      }
    }
  }
  return all;
}

Warnings doubt_quotes(const std::vector<std::string>& typed, Targets& targets) try {
  if (typed.size() < 2 || !base::is_identifier(typed[1])) return {};
  const Spec first = parse_spec(typed[0]);
  if (!first.arguments.empty() || names_many(first.point)) return {};
  Warnings ignored;
  for (const SiteVariables& site : list_variables(first.point, false, targets, ignored)) {
    if (std::ranges::count(site.variables, typed[1], &ListedVariable::name) == 0) continue;
    return {
        {.message = fmt::format("'{}' is taken for a second spec, not for the variable of {}",
                                typed[1], typed[0]),
         .hint = fmt::format("a spec with values goes in quotes: '{} {}'", typed[0], typed[1])}};
  }
  return {};
} catch (const base::Error&) {
  return {};  // Resolving the spec will say what is wrong.
}

std::vector<ListedFunction> list_functions(Target& target,
                                           const std::function<bool(std::string_view)>& is_wanted,
                                           bool with_inlined) {
  Barriers barriers(target);
  std::optional<PublishedBarriers> published;
  if (target.code() == nullptr && target.is_running()) published.emplace();
  std::map<std::string, bool> is_allowed;
  for (const elf::Symbol& symbol : target.symbols().all()) {
    if (!is_way_in(symbol)) continue;
    const std::string name = source_spelling(symbol);
    if (!is_wanted(name)) continue;
    const std::uint64_t address = target.is_program()
                                      ? arch::first_uprobe_site(*target.code(), symbol.address)
                                      : symbol.address;
    is_allowed[name] |= !barriers.at(address) && !(published && published->at(symbol.name));
  }
  std::map<std::string, bool> is_only_inlined;
  for (const auto& [name, allowed] : is_allowed) {
    if (allowed) is_only_inlined[name] = false;
  }
  if (with_inlined && target.debug_info() != nullptr) {
    dwarf::Index& index = target.debug_info()->index();
    for (const auto& [own, instances] : index.instances_if(
             [&](std::string_view name) { return target.is_program() || is_wanted(name); })) {
      for (const dwarf::Instance& instance : instances) {
        const std::string name = index.qualified_name(instance.die);
        const std::uint64_t address = instance.die.entry().value_or(0);
        if (instance.is_inlined() && !is_only_inlined.contains(name) && is_wanted(name) &&
            target.is_live_code(address) && !barriers.at(address)) {
          is_only_inlined[name] = !is_allowed.contains(name);
        }
      }
    }
  }
  std::vector<ListedFunction> all;
  all.reserve(is_only_inlined.size());
  for (const auto& [name, only_inlined] : is_only_inlined) all.push_back({name, only_inlined});
  return all;
}

}  // namespace probe
