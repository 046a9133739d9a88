#pragma once
#include "probe/site/functions.h"

// The points that name one address. Both throw unless an instruction starts there.
namespace probe {

/// SYMBOL+OFFSET
[[nodiscard]] Site offset_site(const NamedFunction& function, const Point& point, Target& target);

/// 0xADDRESS: as the file has it, or as the running kernel does.
[[nodiscard]] Site address_site(const Point& point, Target& target);

}  // namespace probe
