#pragma once
#include "why/code.h"

namespace why {

/// Sets Node::live and Node::returnable. Two ways through a function that differ only in other
/// registers go on alike, and can be followed as one.
void find_live_registers(Code& code);

}  // namespace why
