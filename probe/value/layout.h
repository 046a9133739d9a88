#pragma once
#include <string>
#include <vector>

#include "probe/value/recipe.h"
#include "tracefs/definition.h"

namespace probe {

/// One value at each site of an event. The recipes agree on its type.
struct Column {
  std::string name;
  std::vector<Recipe> recipes;
};

/// The fields of an event. The kernel wants the same names and types at all of its sites.
struct Layout {
  std::vector<std::vector<tracefs::Argument>> arguments;  // For each site.
  std::vector<schema::Value> values;
};

/// A value that every site fetches as it is gets a field of its own name. Any other is computed
/// from fields with other names, so that no field bears a variable's name and holds something else.
[[nodiscard]] Layout lay_out(const std::vector<Column>& columns, std::size_t site_count,
                             bool with_guards);

}  // namespace probe
