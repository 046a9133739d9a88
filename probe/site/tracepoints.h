#pragma once
#include <optional>

#include "probe/site/site.h"
#include "probe/target/targets.h"

// A tracepoint as a place with values, which are its own arguments.
namespace probe {

/// `point` with the kind `tracepoint`, if it has that kind, or is "A:B" where that is an event and
/// no function of a module.
[[nodiscard]] std::optional<Point> as_tracepoint(const Point& point, Targets& targets);

/// Throws if there is no such tracepoint.
[[nodiscard]] Site tracepoint_site(const Point& point, Target& target);

/// Throws the error for a name that is neither one of the site's arguments nor a global.
[[noreturn]] void fail_unknown_argument(const Word& name, const Site& site);

}  // namespace probe
