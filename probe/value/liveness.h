#pragma once
#include "probe/site/site.h"
#include "probe/value/object.h"

namespace probe {

/// Why a local variable of the site's function has no value there, with the nearest lines at which
/// it has one.
[[nodiscard]] Absence explain_absence(const dwarf::Die& variable, const Site& site, Target& target);

}  // namespace probe
