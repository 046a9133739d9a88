#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "why/probe_point.h"

// The variables of a condition, from the probe that reads them to their text.
namespace why {

struct Variable {
  std::string name;
  std::string text;  // For a terminal.
  std::string json;
};

struct Clause;

/// Whether one of the node's operands is this variable of the condition.
[[nodiscard]] bool reads_variable(const FollowedFunction& function, Place place,
                                  const Clause& clause, const std::string& name);

/// Those that a probe on the node can read. `word` is the error's name, and `check` the engine's.
[[nodiscard]] std::vector<probe::Output> plan_variables(const FollowedFunction& function,
                                                        Place place, std::string_view word,
                                                        const probe::OutputCheck& check);

[[nodiscard]] Variable read_variable(std::string name, const trace::format::Field& field,
                                     const Reading& reading);
[[nodiscard]] std::vector<Variable> read_variables(const Hit& hit);

}  // namespace why
