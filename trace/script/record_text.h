#pragma once
#include <cstdint>
#include <string>

#include "trace/data/metadata.h"

namespace trace::script {

/// "MMAP2", or "UNKNOWN_200".
[[nodiscard]] std::string type_name(std::uint32_t type);

/// "PERF_RECORD_COMM exec: cat:7/7", safe to send to a terminal. `event` is the record's, or null.
/// Throws if the record is too short.
[[nodiscard]] std::string describe_record(const data::Record& record, const data::EventAttr* event);

}  // namespace trace::script
