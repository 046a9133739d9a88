#pragma once
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "elf/file.h"
#include "elf/symbols.h"

namespace trace::model {

using elf::Symbol;

/// The symbols of one image by address, with the names and extents that perf gives them.
class Symbols {
 public:
  Symbols() = default;
  /// The names must outlive this. A symbol of size 0 reaches to the next one. Of several at one
  /// address, the best known name stays.
  explicit Symbols(std::vector<Symbol> symbols);

  /// The functions and objects among the `symbols` of `file`, at their link addresses. `image` is
  /// the file that is loaded, if `file` holds only its debuginfo; its PLT entries are named too.
  [[nodiscard]] static Symbols of_file(std::vector<Symbol> symbols, const elf::File& file,
                                       const elf::File& image);
  /// From the lines "START SIZE NAME" that JIT compilers write.
  [[nodiscard]] static Symbols of_jit_map(std::string_view text);

  /// Demangled. Lives as long as this; null if no symbol holds `address`.
  [[nodiscard]] const Symbol* find(std::uint64_t address);
  [[nodiscard]] bool empty() const { return symbols_.empty(); }

 private:
  std::vector<Symbol> symbols_;
  std::vector<bool> demangled_;
  std::deque<std::string> names_;
};

}  // namespace trace::model
