#pragma once
#include "bpf/kernel.h"
#include "bpf/words.h"
#include "probe/value/output.h"

namespace bpf {

/// Writes the code that puts the path of an output together in the frame's scratch memory, and
/// points r0 at it. It jumps if not even the first dentry can be read.
///
/// As in /proc, a path starts at the root of the running task. Where the walk cannot be sure of its
/// next step, it ends with schema::kCutPath in front of what it has.
void spell_path(Frame& frame, Words& words, Kernel& kernel, const probe::Output& output,
                Label fault);

}  // namespace bpf
