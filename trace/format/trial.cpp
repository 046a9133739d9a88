#include "trace/format/trial.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "base/file.h"

namespace trace::format {
namespace {

constexpr unsigned kSecondsForEach = 5;

/// Leaves neither a core file nor a line in the kernel's log.
void die_quietly() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM}) {
    std::signal(signal, [](int) { ::_exit(1); });
  }
  ::close(STDERR_FILENO);
}

/// How many attempts in a row return, from `first` on.
std::size_t count_survivors(std::size_t first, std::size_t count,
                            const std::function<void(std::size_t)>& attempt) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw base::system_error(errno, "cannot make a pipe");
  const base::Fd from_child(ends[0]);
  base::Fd to_parent(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) throw base::system_error(errno, "cannot start a process to check event formats");
  if (child == 0) {
    die_quietly();
    [&]() noexcept {
      for (std::size_t index = first; index < count; ++index) {
        ::alarm(kSecondsForEach);
        attempt(index);
        if (::write(to_parent.get(), "", 1) != 1) break;
      }
    }();
    ::_exit(0);
  }
  to_parent = {};
  const std::size_t survivors = base::read_all(from_child.get(), "a pipe").size();
  TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  return survivors;
}

}  // namespace

std::vector<std::size_t> fatal_attempts(std::size_t count,
                                        const std::function<void(std::size_t)>& attempt) {
  std::vector<std::size_t> fatal;
  for (std::size_t next = 0; next < count; ++next) {
    next += count_survivors(next, count, attempt);
    if (next < count) fatal.push_back(next);
  }
  return fatal;
}

}  // namespace trace::format
