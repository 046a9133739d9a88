#pragma once
#include <optional>
#include <vector>

#include "probe/value/frame.h"

namespace probe {

/// The values that have a name at a site. Those that cannot be fetched there are objects too, which
/// say why when they are read.
class Variables {
 public:
  /// The site must outlive this object, and the objects that it gives.
  Variables(Target& target, const Site& site) : frame_(target, site) {}

  [[nodiscard]] Frame& frame() { return frame_; }

  /// From the innermost scope outward, then among the globals.
  [[nodiscard]] std::optional<Object> find(const Word& name);
  /// Throws the error for a name that `find` does not know.
  [[noreturn]] void fail_unknown(const Word& name);

  /// Throws if nothing describes them.
  [[nodiscard]] std::vector<Object> parameters(const base::Span& span);
  /// Those of the function that are in scope, without its parameters.
  [[nodiscard]] std::vector<Object> locals();
  /// The kernel's `current`.
  [[nodiscard]] Object running_task(const base::Span& span);
  [[nodiscard]] bool has_result() const;
  [[nodiscard]] Object return_value(const base::Span& span);

  /// Whether a probe at the site can fetch at least a part of this local variable.
  [[nodiscard]] bool has_value(const dwarf::Die& variable);

 private:
  /// Innermost first. A name may come again, hidden by the first.
  [[nodiscard]] std::vector<dwarf::Die> in_scope(bool with_callers) const;
  [[nodiscard]] std::optional<std::vector<Piece>> pieces_of(const dwarf::Die& variable);
  [[nodiscard]] Object local(const dwarf::Die& variable);
  [[nodiscard]] std::optional<Object> out_of_scope(const Word& name);
  /// The parameters that no debuginfo places: a marker's, a system call's, and those from BTF.
  [[nodiscard]] std::vector<Object> other_parameters();
  [[nodiscard]] std::vector<Object> system_call_arguments();
  [[nodiscard]] dwarf::TypePtr prototype() const;

  Frame frame_;
};

}  // namespace probe
