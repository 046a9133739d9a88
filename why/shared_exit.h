#pragma once
#include <vector>

#include "why/state.h"

namespace why {

/// Whether `branch`, which may be a conditional move, belongs to an exit that calls which succeed
/// pass too. An error that arrives there is decided already, even if the branch could still replace
/// it, as by a retry.
///
/// `state` is the call's at the branch. `error` is a literal, which then lies in `holders`.
[[nodiscard]] bool is_in_shared_exit(const Code& code, Place branch, const State& state,
                                     const Word& error, const std::vector<arch::Operand>& holders);

}  // namespace why
