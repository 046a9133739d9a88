#pragma once
#include <gelf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "elf/file.h"
#include "elf/symbols.h"

namespace elf {

/// One table of symbols, where it lies in its file. Each question is a pass over it, which decodes
/// only what it finds.
class SymbolReader {
 public:
  /// For .symtab or, lacking that, .dynsym. `file` must outlive this.
  explicit SymbolReader(const File& file);
  SymbolReader(const File& file, const Section& section);

  /// Any entry, also one that defines nothing. False if there is none of this index.
  bool read(std::size_t index, GElf_Sym& raw) const;
  [[nodiscard]] Symbol convert(const GElf_Sym& raw) const;

  // These are about the symbols that the file defines, in the file's order.
  [[nodiscard]] bool defines_any() const;
  [[nodiscard]] std::vector<Symbol> all() const;
  [[nodiscard]] std::vector<Symbol> starting_with(std::string_view start);
  /// As SymbolTable::function_at.
  [[nodiscard]] std::optional<Symbol> function_at(std::uint64_t address) const;

  /// Whether `text` stands anywhere among the names.
  [[nodiscard]] bool mentions(std::string_view text) const;

 private:
  void open(const Section& section);
  [[nodiscard]] GElf_Sym at(std::size_t index) const;
  [[nodiscard]] std::string_view names_from(const GElf_Sym& raw) const;
  [[nodiscard]] std::uint64_t address_of(const GElf_Sym& raw) const;
  [[nodiscard]] bool is_defined(const GElf_Sym& raw) const;

  const File& file_;
  Elf_Data* data_ = nullptr;
  std::size_t count_ = 0;
  std::string_view names_;
  /// The first four bytes of each name, once one was sought. The C library searches these quickly.
  std::wstring initials_;
};

}  // namespace elf
