#include "tracefs/probes/change_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"

namespace tracefs {
namespace {

constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

}  // namespace

ChangeLock::ChangeLock(Tracefs& tracefs)
    : file_(base::open_file(tracefs.notes().make() + "/lock", O_RDWR | O_CREAT | O_NOFOLLOW)) {
  while (::flock(file_.get(), LOCK_EX) != 0) {
    if (errno != EINTR) throw base::system_error(errno, "cannot lock the probes");
  }
  tracefs.forget_probes();
  sigset_t held;
  ::sigemptyset(&held);
  for (const int signal : kEndingSignals) ::sigaddset(&held, signal);
  ::pthread_sigmask(SIG_BLOCK, &held, &before_);
}

ChangeLock::~ChangeLock() {
  ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

bool ChangeLock::is_interrupted() const {
  sigset_t waiting;
  ::sigpending(&waiting);
  return std::ranges::any_of(kEndingSignals, [&](int signal) {
    // Under nohup a signal is ignored, yet waits while it is blocked.
    struct sigaction action {};
    return ::sigismember(&waiting, signal) == 1 && ::sigaction(signal, nullptr, &action) == 0 &&
           action.sa_handler != SIG_IGN;
  });
}

}  // namespace tracefs
