#pragma once
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "trace/record/capture.h"

// What the commands that take events from the running kernel have in common. The options write to
// their argument, which must outlive them.
namespace cli::ktrace {

/// -p, -t, -a, -C and -G.
[[nodiscard]] std::vector<Option> target_options(trace::record::Target& target);

/// -e and --filter, -c and -F.
[[nodiscard]] std::vector<Option> event_options(trace::record::CaptureOptions& options);

/// The size of the rings, under these names.
[[nodiscard]] Option ring_option(std::string names, trace::record::Buffering& buffering);

// These throw a UsageError that names `flag`.
[[nodiscard]] std::uint64_t parse_number(std::string_view flag, std::string_view text,
                                         std::uint64_t least, std::uint64_t most = INT64_MAX);
/// "512", "64K", "10M", "2G".
[[nodiscard]] std::uint64_t parse_size(std::string_view flag, std::string_view text);
/// "250ms", "1.5s", "10m", "2h", "1d"; a bare number is seconds.
[[nodiscard]] std::chrono::milliseconds parse_duration(std::string_view flag,
                                                       std::string_view text);

/// Does `work`, which a closed pipe ends quietly, and returns the status of the capture's command.
[[nodiscard]] int run_to_end(trace::record::Capture& capture, const std::function<void()>& work);

/// "lost 0", or "lost 12, missed 3; CURE".
[[nodiscard]] std::string losses_text(const trace::record::Accounts& accounts,
                                      std::string_view ring_flag = "-m");

}  // namespace cli::ktrace
