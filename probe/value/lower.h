#pragma once
#include <optional>
#include <string>

#include "probe/value/recipe.h"

namespace probe {

/// Writes words in the kernel's syntax, which can load from a base plus a constant and no more.
/// What is left becomes the recipe's formula. Errors are about `object`.
class Lowering {
 public:
  Lowering(const Object& object, const Frame& frame, Recipe& recipe)
      : object_(object), frame_(frame), recipe_(recipe) {}

  /// Makes the recipe record the low `size` bytes of `word`, as its type says.
  void number(const Expr& word, unsigned size);
  /// Makes it record the string or array at `address`.
  void block(const Expr& address, bool is_user);
  /// Adds the operand for a fetch that needs no work, such as "$comm".
  void add(const Operand& operand);

 private:
  [[nodiscard]] std::optional<std::string> word_fetch(const Expr& word);
  [[nodiscard]] std::optional<std::string> memory_fetch(const Expr& address, bool is_user);
  [[nodiscard]] std::optional<Operand> direct(const Expr& word, unsigned size);
  [[nodiscard]] std::optional<Expr> locate(const Expr& address) const;
  [[nodiscard]] std::string formula(const Expr& word);
  [[nodiscard]] std::string operand_word(const Operand& operand);
  [[nodiscard]] std::string window(const Expr& loaded);
  [[noreturn]] void fail_address(const Expr& address) const;

  const Object& object_;
  const Frame& frame_;
  Recipe& recipe_;
};

}  // namespace probe
