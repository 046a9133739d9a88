#pragma once
#include "bpf/columns.h"

// The code that counts a hit in the kernel. Each function either counts it and goes on, or goes to
// `send`, perhaps with a flag set. bpf/tallies.h reads what they have counted.
namespace bpf {

/// Goes to `counted` if the type is the whole key and its first hit has been sent. It needs no
/// record.
void count_by_type(Frame& frame, Label counted);
void count_by_key(Frame& frame, Columns& columns, const Counting& counting, Label send);
/// Comes after a record has been sent, and only then lets later hits with its key be counted.
void note_exemplar(Frame& frame);

void count_duration(Frame& frame, Label send);
/// Comes after a record has been sent, and narrows the durations that are still sent.
void note_extreme(Frame& frame, std::size_t slowest);

}  // namespace bpf
