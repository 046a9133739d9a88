#include "why/variables.h"

#include <fmt/core.h>

#include <algorithm>

#include "probe/value/site_values.h"
#include "trace/format/field_text.h"
#include "trace/format/json.h"
#include "why/lines.h"

namespace why {
namespace {

constexpr std::size_t kMaxVariables = 8;

/// The node as a place of the condition's own function, since one that is inlined into the
/// condition may have variables of the same names.
std::optional<probe::Site> site_within(const FollowedFunction& function, Place place,
                                       const Clause& clause) {
  probe::Site site = probe::site_at(function.code.nodes[place].address, *function.target);
  const auto own = std::ranges::find(site.scopes, clause.function);
  if (own == site.scopes.end()) return std::nullopt;
  const auto is_other_function = [&](const dwarf::Die& scope) {
    return dwarf::is_function(scope) && !is_own_part(scope, clause.function);
  };
  site.scopes.erase(std::find_if(own + 1, site.scopes.end(), is_other_function), site.scopes.end());
  site.kind = probe::Site::Kind::line;
  site.line = clause.line;
  return site;
}

/// Throws if there is none at the site.
probe::Object object_named(const std::string& name, probe::Evaluator& evaluator) {
  // The error for a dead variable would say where it lives, which is slow to find.
  const auto root = evaluator.variables().find({name.substr(0, name.find_first_of(".-"))});
  if (!root || std::ranges::any_of(root->pieces, &probe::Piece::is_dead))
    probe::fail({}, "it is not live");
  return evaluator.expand(probe::parse_spec("f " + name).arguments.at(0)).at(0).object;
}

/// Throws unless it is a number or a string that can be read at the site.
probe::Output plan_variable(const std::string& name, probe::Evaluator& evaluator,
                            const probe::OutputCheck& check) {
  const probe::Object object = object_named(name, evaluator);
  const dwarf::TypePtr type = underlying(object.type);
  if (!type->is_scalar() && !is_wrapper(type)) probe::fail({}, "it is not a number");
  const bool is_text =
      type->kind == dwarf::Type::Kind::pointer && underlying(type->target())->name == "char";
  const probe::Format format{.name = {is_text ? "string" : ""}};
  return output_for(object, format, evaluator, {.check = check, .decodes_unasked = true});
}

}  // namespace

bool reads_variable(const FollowedFunction& function, Place place, const Clause& clause,
                    const std::string& name) {
  const std::optional<probe::Site> site = site_within(function, place, clause);
  if (!site) return false;
  probe::Expr word;
  try {
    probe::Evaluator evaluator(*function.target, *site);
    const probe::Object object = object_named(name, evaluator);
    word = object.read(static_cast<unsigned>(std::min<std::uint64_t>(size_of(object.type), 8)));
  } catch (const base::Error&) {
    return false;
  }
  const auto is_it = [&](const arch::Operand& operand) {
    if (!operand.base || operand.is_indexed) return false;
    const probe::Expr base = probe::reg(*operand.base);
    if (operand.kind == arch::Operand::Kind::in_register) return word == base;
    return word.kind == probe::Expr::Kind::load && word.operands[0] == plus(base, operand.value);
  };
  const Node& node = function.code.nodes[place];
  return (node.own_test && is_it(node.own_test->left)) ||
         std::ranges::any_of(node.effects, [&](const arch::Effect& effect) {
           return is_it(effect.left) || is_it(effect.right);
         });
}

std::vector<probe::Output> plan_variables(const FollowedFunction& function, Place place,
                                          std::string_view word, const probe::OutputCheck& check) {
  const std::optional<Clause> clause = function.lines->clause_at(function, place, word);
  const std::optional<probe::Site> site =
      clause ? site_within(function, place, *clause) : std::nullopt;
  if (!site) return {};
  std::vector<std::string> names = clause->own_variables;
  std::ranges::copy_if(clause->variables, std::back_inserter(names), [&](const std::string& name) {
    return std::ranges::count(clause->own_variables, name) == 0;
  });
  std::vector<probe::Output> outputs;
  for (const std::string& name : names) {
    try {
      probe::Evaluator evaluator(*function.target, *site);
      probe::Output output = plan_variable(name, evaluator, check);
      if (!evaluator.out_of_scope().empty() || outputs.size() == kMaxVariables) continue;
      output.name = fmt::format("why_{}", outputs.size());
      output.title = name;
      outputs.push_back(std::move(output));
    } catch (const base::Error&) {
      // It is a type, a macro, or not live there.
    }
  }
  return outputs;
}

Variable read_variable(std::string name, const trace::format::Field& field,
                       const Reading& reading) {
  trace::format::Buffer text;
  trace::format::Buffer json;
  add_field(text, field, reading.payload, reading.format->kernel());
  add_json_field(json, field, reading.payload);
  return {std::move(name), std::string(text.view()), std::string(json.view())};
}

std::vector<Variable> read_variables(const Hit& hit) {
  std::vector<Variable> variables;
  if (!hit.reading) return variables;
  for (const probe::Output& output : hit.point->variables) {
    if (const trace::format::Field* field = hit.reading->format->find(output.name))
      variables.push_back(read_variable(output.title, *field, *hit.reading));
  }
  return variables;
}

}  // namespace why
