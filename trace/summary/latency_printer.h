#pragma once
#include <cstdint>

#include "trace/format/output.h"
#include "trace/model/session.h"
#include "trace/summary/latency.h"

// `missed` is how many more durations there were. `session` is that of the slowest events.
namespace trace::summary {

/// `printer` shows the slowest, and must write to `out`.
void print_latency_text(const Latency& latency, std::uint64_t missed, model::Session& session,
                        format::Output& out, model::Consumer& printer);
void print_latency_json(const Latency& latency, std::uint64_t missed, model::Session& session,
                        format::Output& out);

}  // namespace trace::summary
