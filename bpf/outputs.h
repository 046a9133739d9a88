#pragma once
#include <vector>

#include "bpf/kernel.h"
#include "bpf/words.h"
#include "probe/value/output.h"

namespace bpf {

/// Writes the code that puts a site's outputs into the payload, which must have been cleared.
void write_outputs(Frame& frame, Words& words, Kernel& kernel,
                   const std::vector<probe::Output>& outputs,
                   const std::vector<Payload::Slot>& slots);

/// Writes the code with which a return reads the strings that its entry could not. `slots` are the
/// entry's.
void retry_strings(Frame& frame, Words& words, Kernel& kernel,
                   const std::vector<Payload::Slot>& slots);

/// Whether they read memory of a program that may have to be paged in.
[[nodiscard]] bool may_need_pages(const std::vector<probe::Output>& outputs, unsigned machine);

/// Writes code that only brings in the pages that they read. `words` must be able to wait, and
/// `scrap` is a map with room for a string.
void touch_outputs(Frame& frame, Words& words, const std::vector<probe::Output>& outputs,
                   const Map& scrap);

}  // namespace bpf
