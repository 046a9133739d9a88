#pragma once
#include <string>
#include <vector>

#include "probe/spec/spec.h"
#include "probe/target/types.h"
#include "probe/value/variables.h"

namespace probe {

/// One value that an argument asks for.
struct Wanted {
  Object object;
  std::string name;          // "name", or empty for a raw form.
  std::string long_name;     // "dentry_d_name_name", for when another value has that name.
  bool is_optional = false;  // It came from $vars, $params or ->*, and may be left out.
};

/// Follows the members, indexes and casts of values at one site.
class Evaluator {
 public:
  /// The site must outlive this object, and the objects that it gives.
  Evaluator(Target& target, const Site& site);

  [[nodiscard]] Variables& variables() { return variables_; }
  [[nodiscard]] const Types& types() const { return types_; }
  /// The variables used so far that are static in another file.
  [[nodiscard]] const std::vector<std::string>& out_of_scope() const { return out_of_scope_; }

  /// One, or any number for $vars, $params and ->*.
  [[nodiscard]] std::vector<Wanted> expand(const Argument& argument);
  /// The struct or union whose member `term` selects.
  [[nodiscard]] Object record_of(const Term& term);

 private:
  [[nodiscard]] Object evaluate(const Term& term);
  [[nodiscard]] Object step(const Term& term);
  [[nodiscard]] Object variable(const Word& name);
  [[nodiscard]] Object special(const Term& term);
  [[nodiscard]] Object raw(const Term& term);
  [[nodiscard]] Object member(const Object& record, const Word& name) const;
  [[nodiscard]] Object element(const Term& term);
  [[nodiscard]] Object pointee(const Object& pointer) const;
  [[nodiscard]] Object cast(const Term& term);
  [[nodiscard]] Object container(const Term& term);

  Target& target_;
  const Site& site_;
  Variables variables_;
  Types types_;
  std::vector<std::string> out_of_scope_;
};

/// The whole 64-bit word of an integer, a pointer or a raw form. Throws for any other object.
[[nodiscard]] Expr word_of(const Object& object);

}  // namespace probe
