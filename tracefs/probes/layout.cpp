#include "tracefs/probes/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "tracefs/probes/recipe.h"

namespace tracefs {
namespace {

/// One output at each site of an event.
struct Column {
  const probe::Output& output;  // Of the first site.
  std::vector<Recipe> recipes;
};

/// The formula that picks among `variants` by the field `selector`, by halves so that it stays
/// shallow.
std::string choose(std::span<const std::string> variants, std::size_t first,
                   const std::string& selector) {
  if (variants.size() == 1) return variants[0];
  const std::size_t half = variants.size() / 2;
  return fmt::format("${} {} lt {} {} select", selector, first + half,
                     choose(variants.first(half), first, selector),
                     choose(variants.subspan(half), first + half, selector));
}

class LayoutBuilder {
 public:
  LayoutBuilder(const probe::Plan& plan, std::set<std::string>& taken)
      : is_program_(plan.target->is_program()), taken_(taken) {
    layout_.arguments.resize(plan.sites.size());
    for (const probe::Output& output : plan.outputs()) taken_.insert(output.name);
  }

  void add_value(const Column& column);
  void add_guards(const Column& column, schema::Value& value);
  Layout& layout() { return layout_; }

 private:
  /// Adds a field "NAME__N" in which all sites record `filler`, and returns its index.
  std::size_t add_field(const std::string& value, const std::string& type,
                        const std::string& filler);
  std::string site_formula(const Column& column, std::size_t site,
                           std::vector<std::size_t>& fields);
  std::string compute(const Column& column);

  bool is_program_;
  std::set<std::string>& taken_;
  Layout layout_;
};

std::size_t LayoutBuilder::add_field(const std::string& value, const std::string& type,
                                     const std::string& filler) {
  std::string name;
  for (unsigned number = 1; name.empty() || !taken_.insert(name).second; ++number) {
    name = fmt::format("{:.26}__{}", value == "entry" ? "entry0" : value, number);
  }
  for (auto& arguments : layout_.arguments) arguments.push_back({name, filler, type});
  return layout_.arguments[0].size() - 1;
}

/// Gives each of a site's operands a field, from the column's `fields` where one has its type.
std::string LayoutBuilder::site_formula(const Column& column, std::size_t site,
                                        std::vector<std::size_t>& fields) {
  const Recipe& recipe = column.recipes[site];
  std::vector<std::size_t> used;  // For each operand.
  for (const Operand& operand : recipe.operands) {
    const auto is_free = [&](std::size_t field) {
      return layout_.arguments[site][field].type == operand.type &&
             std::ranges::count(used, field) == 0;
    };
    auto field = std::ranges::find_if(fields, is_free);
    if (field == fields.end()) {
      const char* filler = operand.type.ends_with(']') ? "+0($stack)" : "\\0";
      field = fields.insert(field, add_field(column.output.name, operand.type, filler));
    }
    layout_.arguments[site][*field].fetch = operand.fetch;
    used.push_back(*field);
  }
  const auto field_of = [&](std::size_t operand) {
    return '$' + layout_.arguments[site][used.at(operand)].name;
  };
  if (recipe.formula.empty()) return field_of(0);
  std::string formula;
  for (const FormulaWord& word : recipe.formula) {
    if (!formula.empty()) formula += ' ';
    if (word.operand) formula += field_of(*word.operand);
    formula += word.text;
  }
  return formula;
}

/// Where the sites compute a value in different ways, each records which way is its own.
std::string LayoutBuilder::compute(const Column& column) {
  std::vector<std::size_t> fields;
  std::vector<std::string> variants;
  std::vector<std::size_t> variant_of;
  for (std::size_t site = 0; site < column.recipes.size(); ++site) {
    const std::string formula = site_formula(column, site, fields);
    variant_of.push_back(std::ranges::find(variants, formula) - variants.begin());
    if (variant_of.back() == variants.size()) variants.push_back(formula);
  }
  if (variants.size() == 1) return variants[0];
  const std::size_t selector = add_field(column.output.name, "u16", "");
  for (std::size_t site = 0; site < variant_of.size(); ++site)
    layout_.arguments[site][selector].fetch = fmt::format("\\{}", variant_of[site]);
  return choose(variants, 0, layout_.arguments[0][selector].name);
}

void LayoutBuilder::add_value(const Column& column) {
  using Style = probe::Shape::Style;
  const probe::Output& output = column.output;
  schema::Value value = output.description();
  const auto is_direct = [&](const Recipe& each) {
    return each.formula.empty() && each.operands[0].type == column.recipes[0].operands[0].type;
  };
  if (std::ranges::all_of(column.recipes, is_direct)) {
    std::string type = column.recipes[0].operands[0].type;
    const Style style = output.shape.style;
    if (!is_program_ && (style == Style::symbol || style == Style::symbol_text)) {
      type = style == Style::symbol ? "symbol" : "symstr";
      value.display = schema::Display::plain;  // The field's own type says it.
    }
    for (std::size_t site = 0; site < column.recipes.size(); ++site)
      layout_.arguments[site].push_back(
          {output.name, column.recipes[site].operands[0].fetch, type});
  } else {
    value.formula = compute(column);
  }
  if (output.swapped_bytes > 1) {
    value.formula =
        fmt::format("{} {} swap", value.formula.empty() ? '$' + output.name : value.formula,
                    output.swapped_bytes);
  }
  if (!value.formula.empty()) value.type = output.shape.spelling();
  if (std::ranges::any_of(column.recipes, &Recipe::has_window))
    layout_.windowed.push_back(output.name);
  layout_.values.push_back(std::move(value));
}

/// A field that already holds a pointer at every site serves as its guard. A site with fewer
/// pointers than another records the stack pointer, which is always good.
void LayoutBuilder::add_guards(const Column& column, schema::Value& value) {
  const auto depth_of = [](const Recipe& recipe) { return recipe.pointers.size(); };
  const std::size_t depth = depth_of(std::ranges::max(column.recipes, {}, depth_of));
  for (std::size_t level = 0; level < depth; ++level) {
    const auto pointer_at = [&](std::size_t site) {
      const Recipe& recipe = column.recipes[site];
      return level < depth_of(recipe) ? recipe.pointers[level] : "$stack";
    };
    const auto holds_them = [&](std::size_t field) {
      for (std::size_t site = 0; site < layout_.arguments.size(); ++site) {
        const Argument& argument = layout_.arguments[site][field];
        if (argument.type != "x64" || argument.fetch != pointer_at(site)) return false;
      }
      return true;
    };
    std::size_t field = 0;
    while (field < layout_.arguments[0].size() && !holds_them(field)) ++field;
    if (field == layout_.arguments[0].size()) add_field(column.output.name, "x64", "");
    for (std::size_t site = 0; site < layout_.arguments.size(); ++site)
      layout_.arguments[site][field].fetch = pointer_at(site);
    value.guards.push_back(layout_.arguments[0][field].name);
  }
}

}  // namespace

Layout lay_out(const probe::Plan& plan, bool with_guards, std::set<std::string>& taken) {
  std::vector<Column> columns;
  for (std::size_t index = 0; index < plan.outputs().size(); ++index) {
    Column& column = columns.emplace_back(Column{plan.outputs()[index], {}});
    for (const probe::PlanSite& site : plan.sites)
      column.recipes.push_back(make_recipe(site.outputs[index], plan.placement(site)));
  }
  LayoutBuilder builder(plan, taken);
  for (const Column& column : columns) builder.add_value(column);
  for (std::size_t index = 0; with_guards && index < columns.size(); ++index)
    builder.add_guards(columns[index], builder.layout().values[index]);
  return std::move(builder.layout());
}

}  // namespace tracefs
