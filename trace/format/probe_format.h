#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/format/field.h"

namespace trace::format {

// Every probe's payload starts with the common fields, and then these.
constexpr const char* kProbeIpField = "__probe_ip";
constexpr const char* kProbeFunctionField = "__probe_func";  // Of a return, like the next.
constexpr const char* kProbeCallerField = "__probe_ret_ip";
constexpr std::uint32_t kCommonFlagsOffset = 2;
constexpr std::uint32_t kCommonPidOffset = 4;
constexpr std::uint32_t kCommonSize = 8;

/// What `ktrace graph` records. A sample stands for a whole call, of the function at its address.
constexpr const char* kGraphCallEvent = "graph:call";

/// A number of 64 bits that is shown in hex.
[[nodiscard]] Field word_field(std::string name, std::uint32_t offset);

/// The field's line in a format file.
[[nodiscard]] std::string declare_field(const Field& field);

/// The format file that the kernel would have for a probe with these fields, so that every reader
/// can decode an event that we put together. `fields` are without the common ones.
[[nodiscard]] std::string probe_format(std::string_view name, std::uint64_t id,
                                       const std::vector<Field>& fields);

}  // namespace trace::format
