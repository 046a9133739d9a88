#pragma once
#include "bpf/columns.h"

// These write the code that fills a record's key, which must have been cleared. See KeyLayout.
namespace bpf {

/// Multiplying by it spreads a word's bits upwards.
constexpr std::uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;

/// Goes to `too_long` for a hit whose text does not fit.
void write_counting_key(Frame& frame, Columns& columns, const Counting& counting, Label too_long);

/// Adds the word in r0 to the hash of the key's stack.
void add_to_stack_hash(Frame& frame);

/// Equal numbers give equal keys, whatever their types.
void write_span_key(Frame& frame, Columns& columns, const std::vector<trace::model::Column>& key,
                    Label fault);

/// Replaces r0 by the number of its bits, without a branch. Changes r1 and r2.
void write_bit_width(Assembler& code);

}  // namespace bpf
