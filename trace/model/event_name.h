#pragma once
#include <linux/perf_event.h>

#include <string>

namespace trace::model {

/// What perf calls a counter that its recording leaves unnamed: "cycles:u", "raw 0x1a8".
[[nodiscard]] std::string counter_name(const perf_event_attr& attr);

}  // namespace trace::model
