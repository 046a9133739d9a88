#pragma once
#include <cstdint>
#include <map>
#include <string>

#include "base/error.h"
#include "tracefs/tracefs.h"

namespace trace::record {

/// The hits that the kprobes of tracefs pass over during a run. The kernel counts them for all
/// tasks, traced or not.
class ProbeMisses {
 public:
  /// Counts from now on. `tracefs` must outlive this.
  explicit ProbeMisses(const tracefs::Tracefs& tracefs) : tracefs_(tracefs), before_(totals()) {}

  /// Only the probes that have missed any.
  [[nodiscard]] std::map<tracefs::EventName, std::uint64_t> so_far() const;
  /// Says why `probe`, which the user knows as `name`, misses hits, and what helps.
  [[nodiscard]] base::Diagnostic warning(const tracefs::EventName& probe, const std::string& name,
                                         std::uint64_t missed) const;

 private:
  [[nodiscard]] std::map<tracefs::EventName, tracefs::Counts> totals() const;

  const tracefs::Tracefs& tracefs_;
  std::map<tracefs::EventName, tracefs::Counts> before_;
};

/// A further line for the hint about a kprobe's misses, on a kernel that counts faults among them.
[[nodiscard]] std::string hint_on_faults();

}  // namespace trace::record
