#pragma once
#include "trace/data/metadata.h"
#include "trace/record/plan.h"

namespace trace::record {

/// Adds what a reader needs to know of the plan and of this machine: the events' formats, their
/// groups and their clock, the host, and the command line.
void add_features(data::Metadata& metadata, const Plan& plan);

}  // namespace trace::record
