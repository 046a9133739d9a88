#pragma once
#include <optional>
#include <string_view>
#include <vector>

#include "probe/value/evaluate.h"
#include "schema/value.h"

// How a number is shown when only its declaration says what it is.
namespace probe {

struct Decoding {
  schema::Display display = schema::Display::plain;
  std::vector<schema::Enumerator> enumerators;
};

[[nodiscard]] Decoding names_of_enum(const dwarf::TypePtr& enumeration);

/// Goes by the type and the name of a number, or of a struct that wraps one. `decodes_unasked` is
/// as in Options.
[[nodiscard]] Decoding decoding_of(const Object& object, Evaluator& evaluator,
                                   bool decodes_unasked);

/// The length of a char array whose name, as in Object::member_name, suggests bytes rather than
/// text.
[[nodiscard]] std::optional<std::uint64_t> length_if_binary(std::string_view member_name,
                                                            std::optional<std::uint64_t> length);

}  // namespace probe
