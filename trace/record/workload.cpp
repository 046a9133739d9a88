#include "trace/record/workload.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"

namespace trace::record {
namespace {

/// What tracing changes in this process. A command that is run again must not inherit that.
struct Conditions {
  int niceness = 0;
  rlimit files{};
};

Conditions present_conditions() noexcept {
  Conditions conditions{.niceness = ::getpriority(PRIO_PROCESS, 0)};
  ::getrlimit(RLIMIT_NOFILE, &conditions.files);
  return conditions;
}

const Conditions kAtStart = present_conditions();

}  // namespace

Workload::Workload(std::vector<std::string> command, Streams streams)
    : command_(std::move(command)) {
  std::vector<char*> words(command_.size() + 1);
  for (std::size_t index = 0; index < command_.size(); ++index)
    words[index] = command_[index].data();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw base::system_error(errno, "cannot start the command");
  }
  channel_ = base::Fd(ends[0]);
  const base::Fd childs_end(ends[1]);
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the kernel would discard the exit status.
  pid_ = ::fork();
  if (pid_ < 0) throw base::system_error(errno, "cannot start the command");
  if (pid_ > 0) return;

  ::close(ends[0]);
  if (streams == Streams::output_to_stderr) ::dup2(STDERR_FILENO, STDOUT_FILENO);
  if (streams == Streams::muted) {
    const int nothing = ::open("/dev/null", O_RDWR | O_CLOEXEC);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nothing, stream);
  }
  ::setpriority(PRIO_PROCESS, 0, kAtStart.niceness);
  ::setrlimit(RLIMIT_NOFILE, &kAtStart.files);
  char begin = 0;
  if (::read(ends[1], &begin, 1) == 1) {
    ::execvp(words[0], words.data());
    const int code = errno;
    ::send(ends[1], &code, sizeof code, MSG_NOSIGNAL);
  }
  ::_exit(127);
}

Workload::~Workload() {
  if (has_ended()) return;
  ::kill(pid_, channel_ ? SIGKILL : SIGTERM);
  if (channel_) reap(0);
}

void Workload::start() {
  ::send(channel_.get(), "", 1, MSG_NOSIGNAL);
  int code = 0;
  if (TEMP_FAILURE_RETRY(::read(channel_.get(), &code, sizeof code)) > 0) {
    throw base::system_error(code, fmt::format("cannot run '{}'", command_.front()),
                             code == ENOENT ? "check its spelling and PATH, or give its full path"
                                            : "check that it is an executable file");
  }
  channel_ = {};
}

bool Workload::reap(int flags) {
  int status = 0;
  if (!status_ && TEMP_FAILURE_RETRY(::waitpid(pid_, &status, flags)) != 0) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return status_.has_value();
}

bool Workload::has_ended() {
  return reap(WNOHANG);
}

int Workload::finish() {
  if (has_ended()) return *status_;
  ::kill(pid_, SIGTERM);
  ::kill(pid_, SIGCONT);
  reap(0);
  return status_ == 128 + SIGTERM ? 0 : *status_;
}

}  // namespace trace::record
