#pragma once
#include <bit>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "trace/data/file_layout.h"
#include "trace/data/metadata.h"

// Reads the parts of a perf.data file that are not records. `file` is all of its bytes.
namespace trace::data {

/// The byte order of a recording that begins with `start`; nothing if it is no recording.
[[nodiscard]] std::optional<std::endian> byte_order_of(std::string_view start);

/// Reads the header, and adds the events to `metadata`. Throws if they are damaged.
[[nodiscard]] FileHeader read_file_header(std::string_view file, Metadata& metadata);

/// Adds the features of a finished file to `metadata`. Returns warnings about those that are lost.
[[nodiscard]] std::vector<base::Diagnostic> read_features(std::string_view file,
                                                          const FileHeader& header,
                                                          Metadata& metadata);

}  // namespace trace::data
