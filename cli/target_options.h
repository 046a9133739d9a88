#pragma once
#include <vector>

#include "cli/command.h"
#include "probe/target/targets.h"

// For the commands of both tools that take specs.
namespace cli {

/// -k, -m, -x, -s, --btf and --target-ns, which fill in `choice`, and then `others`.
[[nodiscard]] std::vector<Option> target_options(probe::TargetChoice& choice,
                                                 const std::vector<Option>& others = {});

/// Leaves out those that choose a program or its source, for a command about the kernel's memory.
[[nodiscard]] std::vector<Option> without_programs(std::vector<Option> options);

/// Targets that show the progress of downloads, and at the end warn about the files they found.
class ReportingTargets : public probe::Targets {
 public:
  /// Throws a UsageError if the options contradict each other.
  ReportingTargets(const probe::TargetChoice& choice, bool is_offline);
  ~ReportingTargets();
};

}  // namespace cli
