#pragma once
#include <vector>

#include "elf/notes.h"
#include "probe/site/site.h"
#include "probe/value/object.h"

namespace probe {

/// One group for each SDT marker that the point matches. Throws if there is none.
[[nodiscard]] std::vector<SiteGroup> marker_sites(const Point& point, const SiteSearch& search);

/// The arguments of an SDT marker, named "arg1" and so on.
[[nodiscard]] std::vector<Object> marker_arguments(const elf::Marker& marker, const Target& target);

}  // namespace probe
