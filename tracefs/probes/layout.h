#pragma once
#include <set>
#include <string>
#include <vector>

#include "probe/plan.h"
#include "tracefs/definition.h"

namespace tracefs {

/// The fields of an event. The kernel wants the same names and types at all of its sites.
struct Layout {
  std::vector<std::vector<Argument>> arguments;  // For each site.
  std::vector<schema::Value> values;
  std::vector<std::string> windowed;  // The values that have a variable index.
};

/// A value that every site fetches as it is gets a field of its own name. Any other is computed
/// from fields with other names, so that no field bears a variable's name and holds something else.
///
/// `with_guards` also records the pointers through which each value is read: see
/// schema::Value::guards. No new field gets a name that is `taken`, to which it adds them all.
[[nodiscard]] Layout lay_out(const probe::Plan& plan, bool with_guards,
                             std::set<std::string>& taken);

}  // namespace tracefs
