#pragma once
#include <vector>

#include "elf/notes.h"
#include "probe/object.h"
#include "probe/target.h"

namespace probe {

/// The arguments of an SDT marker, named "arg1" and so on.
[[nodiscard]] std::vector<Object> marker_arguments(const elf::Marker& marker, const Target& target);

}  // namespace probe
