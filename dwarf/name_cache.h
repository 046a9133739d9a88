#pragma once
#include <string>

#include "dwarf/scanner.h"

namespace dwarf {

/// What `scan` gives, from the user's cache if it is there and whole. Otherwise the result is put
/// there, unless the file is small. Trouble with the cache is silent, and never changes the result.
[[nodiscard]] NameList scan_with_cache(const elf::File& file, NameKind kind,
                                       std::string_view only = {});

/// For the heading of a file in the cache.
[[nodiscard]] std::string debuginfo_identity(const elf::File& file);

/// A list as the cache holds it.
[[nodiscard]] std::string encode(const NameList& list);
/// Throws if the bytes are cut short.
[[nodiscard]] NameList decode(std::string_view bytes);

}  // namespace dwarf
