#pragma once
#include <vector>

#include "why/code.h"

namespace why {

/// Whether `branch`, which may be a conditional move, belongs to an exit that calls which succeed
/// pass too. An error that arrives there is decided already, even if the branch could still replace
/// it, as by a retry.
///
/// `holders` are the registers and slots in which the error then lies, and `literal` put it there.
[[nodiscard]] bool is_in_shared_exit(const Code& code, Place branch, Place literal,
                                     const std::vector<arch::Operand>& holders);

}  // namespace why
