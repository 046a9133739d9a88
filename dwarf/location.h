#pragma once
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "dwarf/die.h"

// Where a variable is, as expressions of DWARF's stack machine.
namespace dwarf {

struct Operation {
  unsigned code = 0;  // DW_OP_*. An index into the table of addresses is already looked up.
  std::uint64_t number = 0;
  std::uint64_t number2 = 0;
  std::uint64_t offset = 0;       // Within the expression, for branches.
  std::vector<Operation> nested;  // Of an entry value.
  std::string_view bytes;         // Of an implicit value or a typed constant.
  Die die;                        // A base type, or what an implicit pointer points to.
};

using Expression = std::vector<Operation>;

/// A point in a program. Statements that need no code share an address, and gcc numbers them as its
/// views. A variable can change from one view to the next.
struct ProgramPoint {
  std::uint64_t address = 0;
  std::optional<unsigned> view;  // Nothing for the last: the instruction itself.
};

struct Location {
  Expression expression;
  /// False if the debuginfo gives one place for the whole scope, which ignores the prologue.
  bool is_from_list = false;
};

/// The value of the attribute `name`, a location or a frame base, at `point`. A constant comes as
/// an expression too. Nothing if the variable has no place then.
[[nodiscard]] std::optional<Location> location_at(const Die& die, unsigned name,
                                                  const ProgramPoint& point);

/// The entries of a variable's location list. Empty if it has no list.
[[nodiscard]] std::vector<std::pair<elf::Range, Expression>> location_list(const Die& variable);

[[nodiscard]] bool has_location_list(const Die& variable);

}  // namespace dwarf
