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

/// Warns of what the capture will not see and, unless `quiet`, of how it differs from what was
/// asked.
void tell_start(const trace::record::Capture& capture, bool quiet);

/// Gives the accounts' warnings. Unless `quiet`, a run that saw nothing says what was checked.
void tell_end(const trace::record::Accounts& accounts, bool quiet);

/// Whoever reads text may have seen enough, but a recording that is cut short is damaged.
enum class ClosedPipe { ends_quietly, fails };

/// Does `work`, and returns the status of the capture's command.
[[nodiscard]] int run_to_end(trace::record::Capture& capture, const std::function<void()>& work,
                             ClosedPipe closed_pipe = ClosedPipe::ends_quietly);

/// "lost 0", or "lost 12, missed 3; CURE".
[[nodiscard]] std::string losses_text(const trace::record::Accounts& accounts,
                                      std::string_view ring_flag = "-m");

}  // namespace cli::ktrace
