#pragma once
#include <array>
#include <chrono>
#include <csignal>
#include <optional>

#include "base/file.h"

namespace trace::record {

/// While it lives, SIGINT, SIGTERM and SIGHUP ask for the end of a capture instead of ending the
/// process, and the other signals that concern a capture arrive through a descriptor. A closed pipe
/// or a full quota then fails the write instead of killing the process. One can exist at a time.
///
/// The capture may be stuck in a write that nobody reads when its end is asked for. So from then
/// on, a timer keeps interrupting system calls, which makes base::write_all give up on such a
/// write.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  [[nodiscard]] int fd() const { return fd_.get(); }
  /// The next of SIGUSR2, SIGCHLD, SIGPIPE and SIGXFSZ that has arrived.
  [[nodiscard]] std::optional<int> take();

  /// Asks for the end once this time has passed.
  static void end_after(std::chrono::milliseconds duration);
  /// Says that the capture has ended, so that writes may wait again until the next signal.
  static void stop_interrupting();

  /// Whether a signal or end_after() has asked for the end.
  [[nodiscard]] static bool end_is_pending();
  /// Whether a write has failed because nobody reads the pipe any more.
  [[nodiscard]] static bool pipe_was_closed();

 private:
  static constexpr std::array kHandled = {SIGINT, SIGTERM, SIGHUP, SIGALRM};

  sigset_t previous_mask_{};
  std::array<struct sigaction, kHandled.size()> previous_actions_{};
  base::Fd fd_;
};

}  // namespace trace::record
