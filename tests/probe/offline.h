#pragma once
#include <string>
#include <vector>

#include "tests/support/fixtures.h"
#include "tests/support/kernels.h"
#include "tests/support/test.h"
#include "tracefs/probes/lower.h"

namespace tests {

/// Resolves specs against files, without a running kernel.
class Offline {
 public:
  explicit Offline(probe::TargetChoice choice);

  /// One of Debian's kernels, with its source. It is opened once for all cases.
  static Offline& kernel(const std::string& series = "6.1");
  static Offline program(const std::string& name) { return Offline({.binary = fixture(name)}); }

  [[nodiscard]] probe::Targets& targets() { return targets_; }
  [[nodiscard]] tracefs::ProbeSet resolve(const std::string& spec, bool no_inlines = false,
                                          const tracefs::LowerOptions& options = {});

  /// The fields of the only site, as the kernel gets them, and then each formula after " | ".
  [[nodiscard]] std::string fields(const std::string& spec);
  /// "vfs_read+5" for each site.
  [[nodiscard]] std::vector<std::string> places(const std::string& spec);
  /// The definitions, one to a line.
  [[nodiscard]] std::string definitions(const std::string& spec);
  [[nodiscard]] std::string warnings(const std::string& spec);
  [[nodiscard]] std::string error(const std::string& spec);

 private:
  probe::Targets targets_;
};

}  // namespace tests
