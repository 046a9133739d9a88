#include "tracefs/probes/temporary_group.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "tracefs/editor.h"

namespace tracefs {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPrefix = "ktrace_tmp_";

/// Empty if another process has that byte.
base::Fd try_lock(const Tracefs& tracefs, std::uint32_t byte) {
  const std::string path = tracefs.path("dynamic_events");
  base::Fd file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_start = byte;
  range.l_len = 1;
  if (file && ::fcntl(file.get(), F_OFD_SETLK, &range) == 0) return file;
  if (file && (errno == EAGAIN || errno == EACCES)) return {};
  const int code = errno;
  throw base::system_error(code, "cannot lock " + path, "run as root, for example with sudo");
}

/// A probe is busy until the kernel has closed its events, which takes a killed process some time.
void remove_group(Tracefs& tracefs, const std::string& group, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  Editor editor(tracefs);
  for (bool busy = true; busy;) {
    busy = false;
    tracefs.forget_probes();
    for (const auto& [event, sites] : Probes(tracefs.probes())) {
      if (event.group != group) continue;
      const std::optional<Refusal> refusal = editor.remove(sites.front().kind, event);
      if (!refusal) tracefs.notes().remove(event);
      busy = busy || (refusal && refusal->code == EBUSY);
    }
    if (std::chrono::steady_clock::now() >= deadline) return;
    if (busy) std::this_thread::sleep_for(20ms);
  }
}

}  // namespace

void TemporaryGroup::sweep(Tracefs& tracefs) {
  std::set<std::string> groups;
  for (const auto& [event, sites] : tracefs.probes()) {
    if (event.group.starts_with(kPrefix)) groups.insert(event.group);
  }
  for (const std::string& group : groups) {
    const auto byte =
        base::parse_integer<std::uint32_t>(std::string_view(group).substr(kPrefix.size()));
    if (const base::Fd lock = byte ? try_lock(tracefs, *byte) : base::Fd())
      remove_group(tracefs, group, 0s);
  }
}

TemporaryGroup::TemporaryGroup(Tracefs tracefs) : tracefs_(std::move(tracefs)) {
  sweep(tracefs_);
  for (auto number = static_cast<std::uint32_t>(::getpid()); !lock_; ++number) {
    name_ = fmt::format("{}{}", kPrefix, number);
    if (tracefs_.events(name_).empty()) lock_ = try_lock(tracefs_, number);
  }
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw base::system_error(errno, "cannot make a pipe");
  const base::Fd reading_end(ends[0]);
  lifeline_ = base::Fd(ends[1]);
  helper_ = ::fork();
  if (helper_ < 0)
    throw base::system_error(errno, "cannot start the helper that removes the probes");
  if (helper_ == 0) guard(ends[0]);
  ::setpgid(helper_, helper_);  // Before any probe exists, a signal to our group misses it.
}

void TemporaryGroup::guard(int pipe) {
  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, nullptr);
  ::prctl(PR_SET_NAME, "probe-sweeper");  // So that killing ktrace by name spares it.
  // It keeps nothing open that anyone waits for, such as standard output.
  const int lock = ::fcntl(lock_.get(), F_DUPFD, 2);
  ::dup2(pipe, 0);
  ::dup2(lock, 1);
  ::closefrom(2);  // Unlike close_range(), it works on a kernel without that call.
  char nothing = 0;
  if (::chdir("/") == 0 && TEMP_FAILURE_RETRY(::read(0, &nothing, 1)) == 0) {
    try {
      remove_group(tracefs_, name_, 60s);
    } catch (const std::exception&) {
      // There is nobody to tell. The next run tries again.
    }
  }
  ::_exit(0);
}

TemporaryGroup::~TemporaryGroup() {
  try {
    remove_group(tracefs_, name_, 1s);
    tracefs_.forget_probes();
    if (!tracefs_.events(name_).empty()) return;  // Someone else records them. The helper waits.
  } catch (const std::exception&) {
    return;
  }
  ::kill(helper_, SIGKILL);
  ::waitpid(helper_, nullptr, 0);
}

}  // namespace tracefs
