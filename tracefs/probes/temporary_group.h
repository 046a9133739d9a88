#pragma once
#include <sys/types.h>

#include <string>

#include "base/file.h"
#include "tracefs/tracefs.h"

namespace tracefs {

/// A group for probes that must not outlive this object, however the process ends.
///
/// A detached helper removes them as soon as its pipe to this process closes. Both hold a lock on
/// the byte of dynamic_events that the group's name gives, so a group whose byte is free has lost
/// both, and the next run removes it. The lock is seen from every namespace and leaves no file.
class TemporaryGroup {
 public:
  /// Sweeps, and starts the helper. The process must have no other threads.
  explicit TemporaryGroup(Tracefs tracefs);
  TemporaryGroup(const TemporaryGroup&) = delete;
  TemporaryGroup& operator=(const TemporaryGroup&) = delete;
  /// Returns once the probes are gone. Their events must have been closed.
  ~TemporaryGroup();

  /// "ktrace_tmp_1234"
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Removes the groups that nobody holds.
  static void sweep(Tracefs& tracefs);

 private:
  [[noreturn]] void guard(int pipe);

  Tracefs tracefs_;
  base::Fd lock_;
  std::string name_;
  base::Fd lifeline_;
  pid_t helper_ = -1;
};

}  // namespace tracefs
