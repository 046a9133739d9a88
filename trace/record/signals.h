#pragma once
#include <csignal>
#include <optional>

#include "base/file.h"

namespace trace::record {

/// While it lives, the signals that would end or concern a capture arrive through a descriptor.
/// A closed pipe or a full quota then fails the write instead of killing the process.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  [[nodiscard]] int fd() const { return fd_.get(); }
  /// The next signal that has arrived.
  [[nodiscard]] std::optional<int> take();

  /// Whether SIGINT, SIGTERM or SIGHUP has arrived and is not yet taken.
  [[nodiscard]] static bool end_is_pending();
  /// Whether a write has failed because nobody reads the pipe any more.
  [[nodiscard]] static bool pipe_was_closed();

 private:
  sigset_t previous_{};
  base::Fd fd_;
};

}  // namespace trace::record
