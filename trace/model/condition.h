#pragma once
#include <functional>
#include <optional>

#include "trace/format/expression.h"
#include "trace/model/session.h"

namespace trace::model {

/// A --where expression, bound to the events of a session.
///
/// Arithmetic is on true values and does not wrap. What uses a fault, or a field that the event
/// lacks, is unknown, as NULL is in SQL; an event passes only if the whole is known to be true.
class Condition {
 public:
  /// Throws with a caret for an unknown name, or for text where a number belongs. `session` must
  /// have begun, and must outlive the condition.
  Condition(const format::Expression& expression, Session& session);

  [[nodiscard]] bool holds(const Event& event) const { return test_(event).value_or(0) != 0; }

 private:
  std::function<std::optional<format::Wide>(const Event&)> test_;
};

}  // namespace trace::model
