#pragma once
#include <csignal>

#include "base/file.h"
#include "tracefs/tracefs.h"

namespace tracefs {

/// While it lives, no other kprobe changes the kernel's probes, and the signals that would end this
/// process wait. They arrive when it is destroyed.
class ChangeLock {
 public:
  /// Waits for its turn, and makes `tracefs` forget what it has read before.
  explicit ChangeLock(Tracefs& tracefs);
  ChangeLock(const ChangeLock&) = delete;
  ChangeLock& operator=(const ChangeLock&) = delete;
  ~ChangeLock();

  /// Whether such a signal is waiting.
  [[nodiscard]] bool is_interrupted() const;

 private:
  base::Fd file_;
  sigset_t before_{};
};

}  // namespace tracefs
