#pragma once
#include <string_view>
#include <vector>

#include "probe/target/target.h"
#include "schema/names.h"
#include "schema/value.h"

// The names that the running kernel's events print flags by, in their __print_flags(). There are
// none if `kernel` is not the one that runs, or if tracefs is closed to this user.
namespace probe {

[[nodiscard]] std::vector<schema::Enumerator> flags_in_event(const schema::EventName& event,
                                                             Target& kernel);

/// Those that start with `prefix`, of the first event that has any.
[[nodiscard]] std::vector<schema::Enumerator> flags_in_any_event(std::string_view prefix,
                                                                 Target& kernel);

}  // namespace probe
