#pragma once
#include <array>
#include <string>
#include <vector>

#include "probe/value/evaluate.h"
#include "schema/value.h"

namespace probe {

/// Something that the kernel can record.
struct Operand {
  std::string fetch;
  std::string type;

  bool operator==(const Operand&) const = default;
};

/// How one site records one value.
struct Recipe {
  std::string type;  // Of the value: "u32", "string", "u8[16]".
  std::vector<Operand> operands;
  /// Empty if the one operand is the value. Otherwise a schema::Formula in which "$0" is the first
  /// operand.
  std::string formula;
  unsigned swapped_bytes = 0;  // If it is big-endian, its size.
  schema::Display display = schema::Display::plain;
  std::vector<schema::Enumerator> enumerators;
  std::vector<std::string> pointers;  // The fetches of those that it is read through.
  std::vector<std::string>
      entry_registers;      // "%di", which the formula knows as entry_field("%di").
  bool has_window = false;  // An index picks it from the first 64 elements.
};

/// What may follow a value's colon, apart from arrays and bit fields.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"u8",  "u16",    "u32",     "u64",    "s8",    "s16",  "s32", "s64",  "x8",   "x16", "x32",
     "x64", "string", "ustring", "symbol", "errno", "enum", "be",  "ipv4", "ipv6", "oct"});

/// Chooses the type of a value, and folds it into what the kernel can fetch. Throws if no probe can
/// give its true value.
[[nodiscard]] Recipe make_recipe(const Object& object, const Format& format, Evaluator& evaluator);

/// The field in which an event at the function's entry records a register: "entry__di".
[[nodiscard]] std::string entry_field(std::string_view reg);

}  // namespace probe
