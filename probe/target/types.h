#pragma once
#include "dwarf/die.h"
#include "dwarf/type.h"
#include "probe/spec/spec.h"
#include "probe/target/target.h"

namespace probe {

/// Finds the types that specs name, as the code of one unit sees them.
class Types {
 public:
  /// `unit` may be none.
  Types(Target& target, const dwarf::Die& unit) : target_(target), unit_(unit) {}

  /// Throws if there is no such type, or several that differ.
  [[nodiscard]] dwarf::TypePtr find(const TypeName& name) const;
  /// The different types of this name, without its stars. Throws if there is none.
  [[nodiscard]] std::vector<dwarf::TypePtr> find_all(const TypeName& name) const;
  /// The enum of this name, or the one that has this enumerator.
  [[nodiscard]] dwarf::TypePtr find_enum(const Word& name) const;

  /// The type behind typedefs, and its definition if it is only `declared`.
  [[nodiscard]] dwarf::TypePtr complete(const dwarf::TypePtr& declared,
                                        const base::Span& span) const;

 private:
  [[nodiscard]] std::vector<dwarf::TypePtr> candidates(const TypeName& name) const;

  Target& target_;
  dwarf::Die unit_;
};

}  // namespace probe
