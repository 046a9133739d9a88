#pragma once
#include <string>
#include <vector>

#include "tracefs/tracefs.h"

namespace tracefs {

/// Finds who uses an event. The kernel only says that someone does.
class Holders {
 public:
  /// Looks at the processes as they are now.
  explicit Holders(const Tracefs& tracefs);

  /// The tracefs instances in which it is enabled, and the processes that have perf events open and
  /// name it on their command line.
  [[nodiscard]] std::vector<std::string> of(const EventName& event) const;
  /// All processes that have perf events open. The kernel does not show for which events.
  [[nodiscard]] std::vector<std::string> suspects() const;

 private:
  struct Process {
    std::string title;  // "process 12 (perf record -e ...)"
    std::string command_line;
  };

  std::vector<std::string> instances_;
  std::vector<Process> processes_;
};

}  // namespace tracefs
