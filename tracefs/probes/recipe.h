#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "probe/value/output.h"

namespace tracefs {

/// Something that the kernel can record.
struct Operand {
  std::string fetch;
  std::string type;

  bool operator==(const Operand&) const = default;
};

/// One word of a schema::Formula whose operands have no fields yet.
struct FormulaWord {
  std::string text;                    // The word, or what follows the operand's name.
  std::optional<std::size_t> operand;  // Its index in the recipe.
};

/// How one site records one output. The kernel can load from a base plus a constant and no more, so
/// the rest becomes a formula that readers compute.
struct Recipe {
  std::vector<Operand> operands;
  std::vector<FormulaWord> formula;   // Empty if the one operand is the value.
  std::vector<std::string> pointers;  // The fetches of those that it is read through.
  bool has_window = false;            // An index picks it from the first 64 elements.
};

/// Throws if the kernel cannot give the output's true value.
[[nodiscard]] Recipe make_recipe(const probe::Output& output, const probe::Placement& placement);

/// make_recipe() as a probe::OutputCheck.
void check_output(const probe::Output& output, const probe::Placement& placement);

/// The field in which an event at the function's entry records a register: "entry__di".
[[nodiscard]] std::string entry_field(unsigned machine, std::uint64_t reg);

}  // namespace tracefs
