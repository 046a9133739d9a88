#include "trace/record/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace trace::record {
namespace {

bool is_pending(int signal) {
  sigset_t pending;
  return ::sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

}  // namespace

Signals::Signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : {SIGINT, SIGTERM, SIGUSR2, SIGCHLD, SIGPIPE, SIGXFSZ}) {
    sigaddset(&set, signal);
  }
  struct sigaction hangup {};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);  // nohup keeps its meaning.
  fd_ = base::Fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw base::system_error(errno, "cannot wait for signals");
  ::pthread_sigmask(SIG_BLOCK, &set, &previous_);
}

Signals::~Signals() {
  while (take()) {
  }
  ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

bool Signals::end_is_pending() {
  return is_pending(SIGINT) || is_pending(SIGTERM) || is_pending(SIGHUP);
}

bool Signals::pipe_was_closed() {
  return is_pending(SIGPIPE);
}

std::optional<int> Signals::take() {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

}  // namespace trace::record
