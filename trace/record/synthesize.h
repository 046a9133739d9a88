#pragma once
#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "trace/data/sample.h"

// Makes the records that the kernel would have written, had the capture begun earlier. They have
// the time 0.
namespace trace::record {

/// A kernel record with the trailer that all of a plan's events have.
[[nodiscard]] std::string encode_stamped(std::uint32_t type, std::string body, unsigned misc,
                                         const data::Stamp& stamp, std::uint64_t id = 0);

/// "nf_nat" for "/lib/modules/RELEASE/nf-nat.ko.xz" and for "[nf_nat]".
[[nodiscard]] std::string module_name(std::string_view path);

/// The maps of the kernel and its modules. Empty if their addresses are hidden from this user.
class KernelMaps {
 public:
  [[nodiscard]] std::string all();
  /// Of the modules loaded since either was last called. The kernel writes no record of those.
  [[nodiscard]] std::string new_modules();

 private:
  std::set<std::pair<std::string, std::uint64_t>> modules_;  // Names and starts.
};

[[nodiscard]] std::string synthesize_comm(pid_t process, pid_t thread, std::string_view comm);

/// The threads and maps of a process; empty if it has ended.
[[nodiscard]] std::string synthesize_process(pid_t process, bool with_data_maps);

}  // namespace trace::record
