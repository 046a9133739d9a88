#pragma once
#include "why/calls.h"
#include "why/verdict.h"

namespace why {

/// The verdict that the source speaks for, where it shows that the branch of this one has not
/// chosen the error. Otherwise the same. The call must be open.
[[nodiscard]] Verdict corrected(const Call& call, const Verdict& verdict, const Failure& failure);

}  // namespace why
