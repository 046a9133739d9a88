#pragma once
#include "bpf/assembler.h"
#include "trace/model/test.h"

// The numbers of a condition have 128 bits. The left operand and the result lie in r0 and r1, low
// half first, and the right operand in r2 and r3.
namespace bpf {

/// Does what trace::model::calculate does, and goes to `unknown` where that gives nothing. It goes
/// to `open` with operands that are too large to be worth the code, such as two factors of over 32
/// bits.
void calculate_wide(Assembler& code, trace::model::Test::Kind kind, Label unknown, Label open);

void compare_wide(Assembler& code, trace::model::Test::Kind comparison, Label yes, Label no);

}  // namespace bpf
