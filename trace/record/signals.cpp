#include "trace/record/signals.h"

#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace trace::record {
namespace {

constexpr timeval kInterruptEvery = {.tv_sec = 0, .tv_usec = 100'000};

// A handler has no other way to tell the program.
volatile std::sig_atomic_t end_was_asked_for = 0;  // NOLINT(*-avoid-non-const-global-variables)

/// A `first` of zero stops the timer.
void start_interrupting(timeval first) {
  const itimerval timer{.it_interval = kInterruptEvery, .it_value = first};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void ask_for_end(int signal) {
  end_was_asked_for = 1;
  if (signal != SIGALRM) start_interrupting(kInterruptEvery);
}

}  // namespace

Signals::Signals() {
  sigset_t queued;
  sigemptyset(&queued);
  for (const int signal : {SIGUSR2, SIGCHLD, SIGPIPE, SIGXFSZ}) sigaddset(&queued, signal);
  fd_ = base::Fd(::signalfd(-1, &queued, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw base::system_error(errno, "cannot wait for signals");
  ::pthread_sigmask(SIG_BLOCK, &queued, &previous_mask_);

  end_was_asked_for = 0;
  sigset_t handled;
  sigemptyset(&handled);
  for (std::size_t index = 0; index < kHandled.size(); ++index) {
    const int signal = kHandled[index];
    ::sigaction(signal, nullptr, &previous_actions_[index]);
    const bool is_under_nohup = signal == SIGHUP && previous_actions_[index].sa_handler == SIG_IGN;
    if (is_under_nohup) continue;
    struct sigaction action {};
    action.sa_handler = ask_for_end;
    action.sa_flags = signal == SIGALRM ? 0 : SA_RESTART;
    ::sigaction(signal, &action, nullptr);
    sigaddset(&handled, signal);
  }
  ::pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
}

Signals::~Signals() {
  // With these blocked, no handler can start the timer again once it is stopped.
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&ending, signal);
  ::pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  stop_interrupting();
  for (std::size_t index = 0; index < kHandled.size(); ++index) {
    ::sigaction(kHandled[index], &previous_actions_[index], nullptr);
  }
  while (take()) {
  }
  ::pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
}

void Signals::end_after(std::chrono::milliseconds duration) {
  using namespace std::chrono_literals;
  if (end_is_pending()) return;
  duration = std::max(duration, 1ms);
  start_interrupting({.tv_sec = duration / 1s, .tv_usec = duration % 1s / 1us});
}

void Signals::stop_interrupting() {
  start_interrupting({});
}

bool Signals::end_is_pending() {
  return end_was_asked_for != 0;
}

bool Signals::pipe_was_closed() {
  sigset_t pending;
  return ::sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
}

std::optional<int> Signals::take() {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

}  // namespace trace::record
