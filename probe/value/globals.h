#pragma once
#include <optional>
#include <string>
#include <vector>

#include "probe/value/frame.h"

namespace probe {

/// The global or static variable that `name` means at the frame's site: its own file's first. It
/// has no type if only a symbol is known. Throws if the name is ambiguous.
[[nodiscard]] std::optional<Object> find_global(const Word& name, Frame& frame);

/// Throws the error for a name that find_global does not know, where nothing else is in scope.
[[noreturn]] void fail_unknown_global(const Word& name, const Target& target);

/// The variable that an entry declares or defines.
[[nodiscard]] Object global_of(const dwarf::Die& variable, Frame& frame);

/// The memory at a symbol, of a module's kernel too. Nothing if there is none. Throws if there are
/// several and none is global.
[[nodiscard]] std::optional<Piece> symbol_storage(const Word& name, Target& target);

/// The entries of the globals that the site's file declares.
[[nodiscard]] std::vector<dwarf::Die> globals_in_view(const Site& site);

}  // namespace probe
