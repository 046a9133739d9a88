#pragma once
#include "bpf/frame.h"
#include "bpf/kernel.h"

namespace bpf {

/// Writes the code that fills the schema::Packet at `place`, which must be clear, from the sk_buff
/// at r0. It jumps if that or its buffer cannot be read.
void describe_packet(Frame& frame, Kernel& kernel, Address place, Label fault);

}  // namespace bpf
