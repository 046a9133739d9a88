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

Output checked(Output output, Evaluator& evaluator, const Reach& reach) {
  const Frame& frame = evaluator.variables().frame();
  if (reach.check)
    reach.check(output,
                {frame.target(), frame.site().address, frame.site().kind == Site::Kind::return_});
  const auto refuse_entry_value = [&](const Expr& word) {
    if (word.kind != Expr::Kind::at_entry) return false;
    fail(output.span,
         fmt::format("'{}' is no longer live here: it is known only from what %{} held at the "
                     "function's entry",
                     output.title, frame.target().architecture().register_name(word.number)),
         "probe the entry, or let 'ktrace watch' join the two");
  };
  // Whether a return can have its entry's values is for the engine to say.
  if (!reach.with_entry_values && frame.site().kind != Site::Kind::return_)
    (void)output.contains(refuse_entry_value);
  return output;
}

/// The path of a struct file * that was not named. Nothing for other values, or if the engine
/// cannot follow it.
std::optional<Output> unasked_path(const Wanted& wanted, Evaluator& evaluator, const Reach& reach) {
  const dwarf::TypePtr type = wanted.object.type ? underlying(wanted.object.type) : nullptr;
  const bool is_file = type && type->kind == dwarf::Type::Kind::pointer &&
                       underlying(type->target())->name == "file";
  if (!is_file || !wanted.is_optional || !wanted.object.member_name.empty()) return std::nullopt;
  try {
    Output output = make_output(wanted, {.name = {"path", {}}}, evaluator, true);
    output.operands.push_back(word_of(wanted.object));
    return checked(std::move(output), evaluator, reach);
  } catch (const base::Error&) {
    return std::nullopt;
  }
}

/// Whether a value that was not asked for by name is a system call's string, such as a path. In
/// other functions a name may have a length and no end, as it has in the calls for the host's name.
bool is_name_for_system_call(const Wanted& wanted, const Frame& frame) {
  const std::string& function = frame.site().function;
  const std::string& name = wanted.name;
  if (!wanted.is_optional || !wanted.object.type || !wanted.object.member_name.empty() ||
      !function.starts_with(frame.target().architecture().system_call_prefix) ||
      function.ends_with("hostname") || function.ends_with("domainname")) {
    return false;
  }
  const dwarf::TypePtr type = underlying(wanted.object.type);
  return type->kind == dwarf::Type::Kind::pointer && underlying(type->target())->name == "char" &&
         (name.ends_with("name") || name.ends_with("path"));
}

Output output_of(const Wanted& wanted, const Format& format, Evaluator& evaluator,
                 const Reach& reach) {
  if (reach.decodes_unasked && !format.name) {
    if (auto path = unasked_path(wanted, evaluator, reach)) return std::move(*path);
    if (is_name_for_system_call(wanted, evaluator.variables().frame()))
      return output_of(wanted, {.name = {"ustring", {}}}, evaluator, reach);
  }
  return checked(make_output(wanted, format, evaluator, reach.decodes_unasked), evaluator, reach);
}

}  // namespace

Output output_for(const Object& object, const Format& format, Evaluator& evaluator,
                  const Reach& reach) {
  return output_of({object}, format, evaluator, reach);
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
    Wanted quick = wanted;
    // The nearest lines are slow to find, and would not be shown.
    for (Piece& piece : quick.object.pieces) {
      if (wanted.is_optional && piece.is_dead) piece.explain = missing("is not live here").explain;
    }
    try {
      Output output = output_of(quick, argument->format, evaluator, reach);
      output.name = name;
      result.values.push_back({std::move(output), wanted.is_optional});
    } catch (const base::Error& error) {
      if (!wanted.is_optional) throw;
      result.left_out[name] = error.what();
    }
  }
  result.out_of_scope = evaluator.out_of_scope();
  result.notes = std::move(evaluator.notes());
  return result;
}

}  // namespace probe
