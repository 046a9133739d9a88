#pragma once
#include "trace/data/metadata.h"
#include "trace/record/plan.h"

namespace trace::record {

/// What a reader needs to know of the plan and of this machine: the events with their `ids`,
/// formats, groups and clock, the host, and the command line.
[[nodiscard]] data::Metadata describe_plan(const Plan& plan,
                                           std::vector<std::vector<std::uint64_t>> ids = {});

}  // namespace trace::record
