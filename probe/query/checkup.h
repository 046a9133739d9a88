#pragma once
#include <string>
#include <vector>

#include "probe/target/targets.h"

namespace probe {

struct Finding {
  std::string check;  // "kprobes"
  std::string text;
  std::string cure;  // Empty if all is well.
};

/// What this machine lets this user do. Leaves nothing changed.
[[nodiscard]] std::vector<Finding> check_machine(Targets& targets);

}  // namespace probe
