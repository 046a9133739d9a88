#include "probe/value/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/text.h"

namespace probe {
namespace {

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

class Builder {
 public:
  Builder(const std::vector<Column>& columns, std::size_t site_count)
      : layout_{.arguments = decltype(layout_.arguments)(site_count)} {
    for (const Column& column : columns) taken_.insert(column.name);
  }

  void add_value(const Column& column);
  void add_guards(const Column& column, schema::Value& value);
  Layout& layout() { return layout_; }

 private:
  /// Adds a field "NAME__N" in which all sites record `filler`, and returns its index.
  std::size_t add_field(const std::string& value, const std::string& type,
                        const std::string& filler);
  std::string compute(const Column& column);

  Layout layout_;
  std::set<std::string> taken_;
};

std::size_t Builder::add_field(const std::string& value, const std::string& type,
                               const std::string& filler) {
  std::string name;
  for (unsigned number = 1; name.empty() || !taken_.insert(name).second; ++number) {
    name = fmt::format("{:.26}__{}", value == "entry" ? "entry0" : value, number);
  }
  for (auto& arguments : layout_.arguments) arguments.push_back({name, filler, type});
  return layout_.arguments[0].size() - 1;
}

std::string Builder::compute(const Column& column) {
  std::vector<std::size_t> fields;
  std::vector<std::string> variants;
  std::vector<std::size_t> variant_of;
  for (std::size_t site = 0; site < column.recipes.size(); ++site) {
    const Recipe& recipe = column.recipes[site];
    std::vector<std::size_t> used;
    for (const Operand& operand : recipe.operands) {
      const auto is_free = [&](std::size_t field) {
        return layout_.arguments[site][field].type == operand.type &&
               std::ranges::count(used, field) == 0;
      };
      auto field = std::ranges::find_if(fields, is_free);
      if (field == fields.end())
        field = fields.insert(field, add_field(column.name, operand.type,
                                               operand.type.ends_with(']') ? "+0($stack)" : "\\0"));
      layout_.arguments[site][*field].fetch = operand.fetch;
      used.push_back(*field);
    }
    std::string formula;
    for (const std::string_view word :
         base::words(recipe.formula.empty() ? std::string_view("$0") : recipe.formula)) {
      const std::string_view stem = word.substr(0, word.find('['));
      const auto index =
          word[0] == '$' ? base::parse_integer<std::size_t>(stem.substr(1)) : std::nullopt;
      if (!formula.empty()) formula += ' ';
      formula += index ? fmt::format("${}{}", layout_.arguments[site][used.at(*index)].name,
                                     word.substr(stem.size()))
                       : std::string(word);
    }
    variant_of.push_back(std::ranges::find(variants, formula) - variants.begin());
    if (variant_of.back() == variants.size()) variants.push_back(formula);
  }
  if (variants.size() == 1) return variants[0];
  const std::size_t selector = add_field(column.name, "u16", "");
  for (std::size_t site = 0; site < variant_of.size(); ++site)
    layout_.arguments[site][selector].fetch = fmt::format("\\{}", variant_of[site]);
  return choose(variants, 0, layout_.arguments[0][selector].name);
}

void Builder::add_value(const Column& column) {
  const Recipe& first = column.recipes.front();
  schema::Value value{
      .name = column.name, .display = first.display, .enumerators = first.enumerators};
  const auto is_direct = [&](const Recipe& each) {
    return each.formula.empty() && each.operands[0].type == first.operands[0].type;
  };
  if (std::ranges::all_of(column.recipes, is_direct)) {
    for (std::size_t site = 0; site < column.recipes.size(); ++site) {
      const Operand& operand = column.recipes[site].operands[0];
      layout_.arguments[site].push_back({column.name, operand.fetch, operand.type});
    }
  } else {
    value.formula = compute(column);
  }
  if (first.swapped_bytes > 1) {
    value.formula =
        fmt::format("{} {} swap", value.formula.empty() ? '$' + column.name : value.formula,
                    first.swapped_bytes);
  }
  if (!value.formula.empty()) value.type = first.type;
  layout_.values.push_back(std::move(value));
}

void Builder::add_guards(const Column& column, schema::Value& value) {
  const auto depth_of = [](const Recipe& recipe) { return recipe.pointers.size(); };
  const std::size_t depth = depth_of(std::ranges::max(column.recipes, {}, depth_of));
  for (std::size_t level = 0; level < depth; ++level) {
    const auto pointer_at = [&](std::size_t site) {
      return level < depth_of(column.recipes[site]) ? column.recipes[site].pointers[level]
                                                    : "$stack";
    };
    const auto holds_them = [&](std::size_t field) {
      for (std::size_t site = 0; site < layout_.arguments.size(); ++site) {
        const tracefs::Argument& argument = layout_.arguments[site][field];
        if (argument.type != "x64" || argument.fetch != pointer_at(site)) return false;
      }
      return true;
    };
    std::size_t field = 0;
    while (field < layout_.arguments[0].size() && !holds_them(field)) ++field;
    if (field == tracefs::kMaxArguments) return;
    if (field == layout_.arguments[0].size()) add_field(column.name, "x64", "");
    for (std::size_t site = 0; site < layout_.arguments.size(); ++site)
      layout_.arguments[site][field].fetch = pointer_at(site);
    value.guards.push_back(layout_.arguments[0][field].name);
  }
}

}  // namespace

Layout lay_out(const std::vector<Column>& columns, std::size_t site_count, bool with_guards) {
  Builder builder(columns, site_count);
  for (const Column& column : columns) builder.add_value(column);
  for (std::size_t index = 0; with_guards && index < columns.size(); ++index)
    builder.add_guards(columns[index], builder.layout().values[index]);
  return std::move(builder.layout());
}

}  // namespace probe
