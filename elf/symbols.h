#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "elf/file.h"

namespace elf {

struct Symbol {
  enum class Kind : std::uint8_t {
    function,
    indirect_function,
    object,
    thread_local_object,
    label
  };
  enum class Binding : std::uint8_t { local, global, weak };

  std::string_view name;  // Lives as long as the file or the kallsyms that it came from.
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  Kind kind = Kind::label;
  Binding binding = Binding::local;

  [[nodiscard]] bool is_function() const {
    return kind == Kind::function || kind == Kind::indirect_function;
  }
};

/// What a file defines in .symtab or, lacking that, in .dynsym, in the file's order. Names have
/// no "@VERSION".
[[nodiscard]] std::vector<Symbol> read_symbols(const File& file);

struct Relocation {
  std::uint64_t address = 0;  // What it changes.
  unsigned type = 0;          // R_*
  std::string_view symbol;
  std::optional<std::uint64_t> target;  // With the addend. Nothing if another file defines it.
};

/// The relocations that are still to be applied to `section`. Of a module's, the absolute ones
/// within the module have been applied already.
[[nodiscard]] std::vector<Relocation> relocations(const File& file, const Section& section);

/// "foo" for the names that compilers give to parts and copies of foo, such as "foo.isra.0".
[[nodiscard]] std::string_view source_name(std::string_view symbol);

/// Whether the symbol is a later part of a function ("foo.cold", "foo.part.0"), not a way in.
[[nodiscard]] bool is_continuation(std::string_view symbol);

class SymbolReader;

/// Looks symbols up. A few questions are answered by a pass over all, and those about a file by a
/// pass over its own table, where that lies. Decoding them all, and then an index, pay only later.
class SymbolTable {
 public:
  SymbolTable() = default;
  explicit SymbolTable(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {}
  /// Has what read_symbols() gives.
  explicit SymbolTable(std::shared_ptr<const File> file);

  [[nodiscard]] bool empty() const;
  [[nodiscard]] const std::vector<Symbol>& all() const;
  /// It is one pass each time.
  [[nodiscard]] std::vector<Symbol> starting_with(std::string_view start) const;
  /// False only if no symbol has `text` in its name.
  [[nodiscard]] bool may_mention(std::string_view text) const;
  [[nodiscard]] std::vector<Symbol> named(std::string_view name) const;
  /// The symbols whose source_name() is `name`.
  [[nodiscard]] std::vector<Symbol> family(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::string_view name) const;
  /// The function whose code includes `address`. Of aliases, a global one.
  [[nodiscard]] std::optional<Symbol> function_at(std::uint64_t address) const;

 private:
  /// Of a function. The greatest that is not past an address is the one to name it.
  struct Start {
    std::uint64_t address = 0;
    bool is_global = false;
    std::uint32_t index = 0;

    auto operator<=>(const Start&) const = default;
  };

  [[nodiscard]] const Start* start_by_pass(std::uint64_t address) const;
  [[nodiscard]] std::optional<Symbol> if_it_holds(const Start* start, std::uint64_t address) const;

  std::shared_ptr<const File> file_;
  mutable std::shared_ptr<SymbolReader> undecoded_;  // Null once `symbols_` has them all.
  mutable std::vector<Symbol> symbols_;
  // What each pass for a name found.
  mutable std::map<std::string, std::vector<Symbol>, std::less<>> families_;
  mutable std::unordered_multimap<std::string_view, const Symbol*> by_name_;
  // What each pass for an address found.
  mutable std::unordered_map<std::uint64_t, std::optional<Symbol>> passed_;
  mutable std::vector<Start> starts_;  // Sorted once there have been enough passes.
};

}  // namespace elf
