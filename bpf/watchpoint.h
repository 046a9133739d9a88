#pragma once
#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "bpf/program.h"

namespace bpf {

/// A hardware watchpoint on each CPU, and the program that sends a record for each write.
///
/// The CPU traps after the store, when the old value is gone. So the program keeps the value that
/// it saw last, and for that it runs at the writes of all tasks, though it sends only the target's.
/// The others are counted as Counts::rejected.
class Watchpoint {
 public:
  /// Takes the CPUs' debug registers, and watches nothing yet. The job's source of this `type` is
  /// probe::Watchpoint::writes. All that `shop` refers to must outlive this.
  Watchpoint(const Workshop& shop, std::size_t type, unsigned size);

  /// Starts watching `size` aligned bytes, and returns what they held then. Nothing if they cannot
  /// be read.
  [[nodiscard]] std::optional<std::uint64_t> arm(std::uint64_t address);
  void disarm();

  /// The writes at which the kernel did not run the program, because another was running.
  [[nodiscard]] std::uint64_t skipped() const;

 private:
  Map state_;
  base::Fd primer_;
  perf_event_attr attr_{};
  std::vector<base::Fd> events_;
};

}  // namespace bpf
