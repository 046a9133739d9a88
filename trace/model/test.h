#pragma once
#include <optional>
#include <string>
#include <vector>

#include "trace/format/expression.h"
#include "trace/model/column.h"

namespace trace::model {

/// A --where expression whose names have been looked up and whose types have been checked. The
/// evaluator and each engine's filter all take this, so a condition has one meaning:
///
/// - Numbers are true values, and do not wrap. An errno or an error pointer is the negative number
///   that it is shown as.
/// - What uses a fault, or a field that the event lacks, is unknown, as NULL is in SQL.
struct Test {
  /// `name` is a column. There is no `negate` and no `complement`, which have become arithmetic.
  using Kind = format::Expression::Kind;

  Kind kind = Kind::number;
  bool is_text = false;  // Of a literal, a column or an element, as it is used here.
  /// Of a number: one, or else one for each type of event, since each has its own enums.
  std::vector<format::Wide> numbers;
  std::string text;
  std::optional<Column> column;  // Of a name or an element.
  std::vector<Test> operands;    // An element has only its index.

  [[nodiscard]] format::Wide number(const EventType& type) const {
    return numbers[numbers.size() == 1 ? 0 : type.index];
  }
  [[nodiscard]] bool is_comparison() const {
    return kind >= Kind::equal && kind <= Kind::greater_equal;
  }
};

/// Throws with a caret for an unknown name, or for text where a number belongs. `session` must have
/// begun, and must outlive the result.
[[nodiscard]] Test bind_test(const format::Expression& expression, Session& session);

/// The comparison that holds just when this one does not.
[[nodiscard]] Test::Kind opposite(Test::Kind comparison);

/// What a field's number means in a test.
[[nodiscard]] format::Wide true_number(const format::Value& value, const format::Field& field);

/// One step of arithmetic or one comparison. Unknown where the result would not fit in 128 bits,
/// and for a division by zero.
[[nodiscard]] std::optional<format::Wide> calculate(Test::Kind kind, format::Wide a,
                                                    format::Wide b);

}  // namespace trace::model
