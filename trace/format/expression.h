#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"

namespace trace::format {

/// A --where condition as it was written. Names are not looked up yet.
struct Expression {
  enum class Kind : std::uint8_t {
    // No operands.
    number,
    text,
    name,
    // One.
    logical_not,
    negate,
    complement,
    // Two.
    element,
    logical_or,
    logical_and,
    equal,
    not_equal,
    less,
    less_equal,
    greater,
    greater_equal,
    matches,  // A glob.
    not_matches,
    bit_or,
    bit_xor,
    bit_and,
    shift_left,
    shift_right,
    add,
    subtract,
    multiply,
    divide,
    remainder,
  };

  Kind kind = Kind::number;
  std::uint64_t number = 0;
  std::string text;  // The name, or the text with its escapes undone.
  std::vector<Expression> operands;
  base::Span span;
};

constexpr std::size_t kMaxExpressionSize = 8192;
constexpr std::size_t kMaxExpressionNesting = 64;

/// Throws with a caret if `text` is no expression.
[[nodiscard]] Expression parse_expression(std::string text);

}  // namespace trace::format
