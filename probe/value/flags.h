#pragma once
#include <string>
#include <vector>

#include "probe/spec/spec.h"
#include "probe/target/types.h"
#include "schema/value.h"

// The names of flags, in the order in which they take their bits.
namespace probe {

/// `family` is a prefix such as "O_", an enum, or one of its values. The names come from the system
/// call interface, from the target's enums, or from the formats of the running kernel's events.
/// Throws if there are none, or if it is not certain which are meant.
[[nodiscard]] std::vector<schema::Enumerator> flag_names(const Word& family, Target& target,
                                                         const Types& types);

/// Its values are either masks or the numbers of bits. Throws if there is no telling which.
[[nodiscard]] std::vector<schema::Enumerator> flags_of_enum(const dwarf::TypePtr& enumeration,
                                                            const base::Span& span);

/// The prefixes that every kernel has.
[[nodiscard]] std::vector<std::string> flag_families();

}  // namespace probe
