#pragma once
#include "graph/tracer.h"

// A recording of trees has a sample for each call, of the event trace::format::kGraphCallEvent. Its
// stack is the calls around it, and its period the time that none of its callees account for.
namespace graph {

/// It has no probe, and only describes that event.
[[nodiscard]] live::Subject recorded_subject(probe::Target& target);

/// `stream` has that subject, and a recording.
void record_tree(const RootCall& root, Tracer& tracer, live::Stream& stream);

}  // namespace graph
