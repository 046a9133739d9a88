#pragma once
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "trace/record/options.h"

// `ktrace record --aggregate`.
namespace cli::ktrace {

struct AggregateFlags {
  std::optional<std::string> folder;
  std::vector<std::string> separate;
  bool keep_files = true;  // In the build-id cache.

  [[nodiscard]] std::vector<Option> options();
};

/// Counts what `options` capture into the folder, and returns the exit status.
[[nodiscard]] int record_aggregate(const AggregateFlags& flags,
                                   trace::record::CaptureOptions options, bool quiet);

}  // namespace cli::ktrace
