#include "probe/value/site_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "arch/architecture.h"
#include "base/text.h"
#include "probe/naming.h"

namespace probe {
namespace {

void check_label(const Word& name) {
  if (!base::is_identifier(name.text) || name.text.size() > schema::kMaxFieldName) {
    fail(name.span, fmt::format("the kernel does not take '{}' as the name of a field", name.text),
         fmt::format("use up to {} letters, digits and underscores", schema::kMaxFieldName));
  }
  if (is_reserved_field(name.text))
    fail(name.span, fmt::format("the name '{}' is reserved", name.text), "choose another");
}

}  // namespace

Output output_for(const Object& object, const Format& format, Evaluator& evaluator,
                  const Reach& reach) {
  Output output = make_output(object, format, evaluator);
  const Frame& frame = evaluator.variables().frame();
  if (reach.check)
    reach.check(output,
                {frame.target(), frame.site().address, frame.site().kind == Site::Kind::return_});
  const auto refuse_entry_value = [&](const Expr& word) {
    if (word.kind != Expr::Kind::at_entry) return false;
    fail(object.span,
         fmt::format("'{}' is no longer live here: it is known only from what %{} held at the "
                     "function's entry",
                     object.name, frame.target().architecture().register_name(word.number)),
         "probe the entry, or let 'ktrace watch' join the two");
  };
  if (!reach.with_entry_values) (void)output.source.contains(refuse_entry_value);
  return output;
}

SiteValues values_at(const Site& site, const std::vector<Argument>& arguments, Target& target,
                     const Reach& reach) {
  SiteValues result;
  if (arguments.empty()) return result;
  Evaluator evaluator(target, site);
  std::vector<std::pair<const Argument*, Wanted>> all;
  for (const Argument& argument : arguments) {
    if (argument.name) check_label(argument.name);
    for (Wanted& wanted : evaluator.expand(argument)) {
      if (wanted.name.empty())
        wanted.name = wanted.long_name = fmt::format("arg{}", all.size() + 1);
      all.emplace_back(&argument, std::move(wanted));
    }
  }
  // "$params buf:string" asks for buf once.
  const auto named = all;
  std::erase_if(all, [&](const auto& each) {
    return each.second.is_optional && std::ranges::any_of(named, [&](const auto& other) {
             return !other.second.is_optional && other.second.long_name == each.second.long_name;
           });
  });
  std::vector<std::string> taken;
  for (const auto& [argument, wanted] : all) {
    if (!argument->name || wanted.is_optional) continue;
    if (std::ranges::count(taken, wanted.name) > 0)
      fail(argument->name.span, fmt::format("two values are named '{}'", wanted.name));
    taken.push_back(wanted.name);
  }
  for (const auto& [argument, wanted] : all) {
    std::string name = wanted.name;
    if (!argument->name || wanted.is_optional) {
      const auto is_rival = [&, &own = wanted](const auto& other) {
        return other.second.name == own.name && other.second.long_name != own.long_name;
      };
      name = to_identifier(std::ranges::any_of(all, is_rival) ? wanted.long_name : name,
                           schema::kMaxFieldName);
      if (is_reserved_field(name)) name = to_identifier('_' + name, schema::kMaxFieldName);
      name =
          taken.emplace_back(free_name(name, schema::kMaxFieldName, [&](const std::string& each) {
            return std::ranges::count(taken, each) > 0;
          }));
    }
    Object object = wanted.object;
    for (Piece& piece :
         object.pieces) {  // The nearest lines are slow to find, and would not be shown.
      if (wanted.is_optional && piece.is_dead) piece.explain = missing("is not live here").explain;
    }
    try {
      Output output = output_for(object, argument->format, evaluator, reach);
      output.name = name;
      result.values.push_back({std::move(output), wanted.is_optional});
    } catch (const base::Error& error) {
      if (!wanted.is_optional) throw;
      result.left_out[name] = error.what();
    }
  }
  result.out_of_scope = evaluator.out_of_scope();
  return result;
}

}  // namespace probe
