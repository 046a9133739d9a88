#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/cache.h"
#include "dwarf/scanner.h"
#include "dwarf/scopes.h"
#include "dwarf/units.h"

namespace dwarf {

/// The names in the units that the scanner leaves to libdw. A walk over those takes long, so its
/// result is cached, in parts of which a question reads only one. Views live as long as this.
class WalkedNames {
 public:
  /// `offsets` are those of the units' first entries. `units` must outlive this.
  WalkedNames(Units& units, std::vector<std::uint64_t> offsets, bool may_cache);

  /// Only a function has a `function`. An enumerator gives its enum.
  [[nodiscard]] std::vector<Instance> find(NameKind kind, std::string_view name,
                                           std::size_t limit = SIZE_MAX);
  /// Each once, in no order.
  [[nodiscard]] std::vector<std::string_view> names(NameKind kind);
  /// "app::Store::" for what stands directly in that class, and "" at the top or in a function.
  [[nodiscard]] std::string_view scope_of(const Die& declaration);

 private:
  class Walk;
  /// For each name, the places of its entries as the part has them.
  using Names = std::unordered_map<std::string_view, std::string_view>;

  [[nodiscard]] std::uint64_t place_of(const Die& die);
  [[nodiscard]] Die die_at(std::uint64_t place);
  [[nodiscard]] std::string_view part(std::size_t number);
  [[nodiscard]] const Names& names_in(std::size_t number);
  void walk();

  Units& units_;
  std::vector<std::uint64_t> offsets_;
  std::vector<Dwarf*> files_;  // The file's own, dwz's common one or null, and any split ones.
  std::optional<base::CacheFile> cache_;
  std::vector<std::optional<std::string>> parts_;
  std::unordered_map<std::size_t, Names> names_;  // By part.
};

}  // namespace dwarf
