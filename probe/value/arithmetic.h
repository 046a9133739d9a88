#pragma once
#include "probe/spec/spec.h"
#include "probe/target/types.h"
#include "probe/value/object.h"

// C's operators, with its conversions. A raw form counts as an unsigned long.
namespace probe {

/// With the type that C gives to such a number.
[[nodiscard]] Object literal_value(const Term& literal);

// These throw if an operand has the wrong type.
[[nodiscard]] Object calculate(const Word& prefix, const Object& operand);
[[nodiscard]] Object calculate(const Word& infix, const Object& left, const Object& right,
                               const Types& types);
[[nodiscard]] Object choose_between(const Object& condition, const Object& if_true,
                                    const Object& if_false);
/// The low `size` bytes of a big-endian number, as ntohs() and ntohl() give them.
[[nodiscard]] Object in_host_order(const Object& number, unsigned size);

}  // namespace probe
