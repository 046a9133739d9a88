#pragma once
#include <string>
#include <vector>

#include "probe/resolve.h"
#include "tests/support/fixtures.h"
#include "tests/support/kernels.h"
#include "tests/support/test.h"

namespace tests {

/// Resolves specs against files, without a running kernel.
class Offline {
 public:
  explicit Offline(probe::TargetChoice choice);

  /// One of Debian's kernels, with its source. It is opened once for all cases.
  static Offline& kernel(const std::string& series = "6.1");
  static Offline program(const std::string& name) { return Offline({.binary = fixture(name)}); }

  [[nodiscard]] probe::Targets& targets() { return targets_; }
  [[nodiscard]] probe::Resolution resolve(const std::string& spec,
                                          const probe::Options& options = {});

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
