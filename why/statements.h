#pragma once
#include <compare>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace why {

/// Both count from 1, and a column in bytes.
struct Position {
  unsigned line = 0;
  unsigned column = 0;

  auto operator<=>(const Position&) const = default;
};

/// A statement of a C function, or the head of one that controls others. Lines count from 1.
struct Statement {
  enum class Kind { plain, condition, jump, exit };

  Kind kind = Kind::plain;
  unsigned first = 0;
  unsigned last = 0;
  std::vector<std::string> tokens;
  std::vector<Position> positions;    // Of each token.
  std::optional<std::size_t> parent;  // The innermost condition that controls it.
  std::vector<std::size_t> next;
};

/// The flow of the function that is declared at `line`, from its first statement on. Macros are not
/// expanded, and both sides of an #if count. Empty if the text cannot be followed.
[[nodiscard]] std::vector<Statement> statements_of(const std::vector<std::string>& source,
                                                   unsigned line);

}  // namespace why
