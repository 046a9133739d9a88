#pragma once
#include <string>

#include "dwarf/source.h"
#include "probe/site/site.h"

namespace probe {

using dwarf::SourceText;

/// Looks in the search's folder, where the file was built, where distributions put a kernel's
/// source, and on debuginfod. `unit` uses the file, and shows whether a candidate is of the version
/// that was compiled. Throws if none is found.
[[nodiscard]] SourceText read_source(const dwarf::SourceFile& file, const dwarf::Die& unit,
                                     const SiteSearch& search, const base::Span& span);

/// Whether a glob matches a whole line, where white space does not count in either.
[[nodiscard]] bool matches_lazily(std::string pattern, std::string line);

}  // namespace probe
