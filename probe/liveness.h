#pragma once
#include "probe/object.h"
#include "probe/site.h"

namespace probe {

/// Why a local variable of the site's function has no value there, with the nearest lines at which
/// it has one.
[[nodiscard]] Absence explain_absence(const dwarf::Die& variable, const Site& site, Target& target);

}  // namespace probe
