#pragma once
#include <span>

#include "trace/format/sheet.h"
#include "trace/model/event.h"

namespace trace::profile {

/// What `record -s` noted of each thread and event, summed over the CPUs. Throws if there is
/// nothing.
[[nodiscard]] format::Sheet sum_thread_counts(std::span<const model::ThreadCount> counts);

}  // namespace trace::profile
