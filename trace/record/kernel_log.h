#pragma once
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "trace/record/checks.h"

namespace trace::record {

/// Follows the kernel's log, which is all that tells of some hits that probes drop.
class KernelLog {
 public:
  /// Takes what is logged from now on.
  KernelLog();

  /// Adds a warning for each kind of drop that has been logged since the last call.
  void check(Checks& checks);

 private:
  base::Fd log_;
};

/// What a message of the kernel's means for a capture, if it is about dropped hits.
[[nodiscard]] std::optional<base::Diagnostic> explain_kernel_message(std::string_view message);

}  // namespace trace::record
