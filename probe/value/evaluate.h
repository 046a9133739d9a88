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
  std::string name;             // "name", or empty for a raw form.
  std::string long_name;        // "dentry_d_name_name", for when another value has that name.
  bool is_optional = false;     // It came from $vars, $params or ->*, and may be left out.
  std::optional<Object> count;  // Of its bytes.
};

/// Follows the members, indexes and casts of values at one site.
class Evaluator {
 public:
  /// The site must outlive this object, and the objects that it gives.
  Evaluator(Target& target, const Site& site);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator() = default;

  [[nodiscard]] Variables& variables() { return variables_; }
  [[nodiscard]] const Types& types() const { return types_; }
  /// The variables used so far that are static in another file.
  [[nodiscard]] const std::vector<std::string>& out_of_scope() const { return out_of_scope_; }
  /// What the user should know about the values so far.
  [[nodiscard]] std::vector<base::Diagnostic>& notes() { return notes_; }

  /// One, or any number for $vars, $params and ->*.
  [[nodiscard]] std::vector<Wanted> expand(const Argument& argument);
  /// The struct or union whose member `term` selects.
  [[nodiscard]] Object record_of(const Term& term);
  [[nodiscard]] Object pointee(const Object& pointer) const;

 private:
  [[nodiscard]] Object evaluate(const Term& term);
  [[nodiscard]] Object step(const Term& term);
  [[nodiscard]] Object variable(const Word& name);
  [[nodiscard]] Object special(const Term& term);
  [[nodiscard]] Object raw(const Term& term);
  [[nodiscard]] Object element(const Term& term);
  [[nodiscard]] Object cast(const Term& term);
  [[nodiscard]] Object container(const Term& term);
  [[nodiscard]] Object size(const Term& term);
  [[nodiscard]] Object call(const Term& term);
  [[nodiscard]] std::optional<Object> enumerator(const Word& name) const;
  [[nodiscard]] std::vector<Wanted> all_members(const Term& term);
  [[nodiscard]] std::vector<Wanted> all_variables(const Term& term);
  [[nodiscard]] std::optional<Object> count_of(const Argument& argument);

  /// Those that names mean: under @exit, the ones of the function's entry.
  [[nodiscard]] Variables& visible() { return is_at_exit_ ? entry_variables_ : variables_; }
  /// One of those, as the site can read it.
  [[nodiscard]] Object carried(Object variable) const;

  Target& target_;
  const Site& site_;
  Variables variables_;
  Site entry_;  // Of the function whose return the site is.
  Variables entry_variables_;
  bool is_at_exit_ = false;
  Types types_;
  std::vector<base::Diagnostic> notes_;
  std::vector<std::string> out_of_scope_;
};

/// Throws "NAME is not EXPECTED: its type is ...".
[[noreturn]] void fail_type(const Object& object, std::string_view expected, std::string hint = {});

/// The whole 64-bit word of an integer, a pointer or a raw form. Throws for any other object.
[[nodiscard]] Expr word_of(const Object& object);

}  // namespace probe
