#pragma once
#include <optional>
#include <string>
#include <vector>

#include "bpf/job.h"
#include "live/engine.h"

// Turns what a live command asks into a job for BPF, and says where BPF falls short.
namespace live {

/// Throws unless a BPF program would be given the event's fields.
[[nodiscard]] bpf::Tracepoint describe_tracepoint(const trace::record::Event& event);

/// Gives each tap a payload, and a format with a number and a name that no other event has.
void number_taps(trace::record::Plan& plan, bpf::Job& job);

/// Adds all but the sources to `job`. It then refers to `session`. Throws if BPF cannot answer.
void complete_job(bpf::Job& job, const Setting& setting, const Question& question,
                  trace::model::Session& session);

/// What BPF would do worse than the perf engine, if anything. `job` needs only its sources.
[[nodiscard]] std::optional<std::string> find_drawback(const bpf::Job& job, const Setting& setting,
                                                       const Question& question);

}  // namespace live
