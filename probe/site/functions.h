#pragma once
#include <string>
#include <vector>

#include "probe/site/site.h"

namespace probe {

/// What one name in the source stands for. Static functions and overloads share theirs.
struct NamedFunction {
  std::string name;
  /// Every copy of its code, with the later parts that the compiler split off.
  std::vector<dwarf::Instance> instances;
  /// Its ways in that the debuginfo does not describe under this name.
  std::vector<elf::Symbol> symbols;
};

/// Those that a point's name, signature and file select: one, or several for a glob. Throws if
/// there is none.
[[nodiscard]] std::vector<NamedFunction> find_functions(const Point& point,
                                                        const SiteSearch& search);

/// A symbol as its source spells it, without parameters and compilers' suffixes.
[[nodiscard]] std::string source_spelling(const elf::Symbol& symbol);

/// Whether calls come in through this symbol, unlike "foo.cold" or the padding "__pfx_foo".
[[nodiscard]] bool is_way_in(const elf::Symbol& symbol);

}  // namespace probe
