#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/error.h"

namespace base {

namespace {

bool is_own_stream(const struct stat& status) {
  return S_ISCHR(status.st_mode) || (S_ISFIFO(status.st_mode) && status.st_uid == ::geteuid());
}

[[noreturn]] void refuse(const std::string& path, const struct stat& status) {
  const char* kind = S_ISLNK(status.st_mode)    ? "a symbolic link, which is not followed"
                     : S_ISDIR(status.st_mode)  ? "a folder"
                     : S_ISFIFO(status.st_mode) ? "a pipe of another user's"
                                                : "not a regular file";
  throw Error({.message = fmt::format("{} is {}", path, kind),
               .hint = "name another file with -o, or write '-o -' and redirect it"});
}

[[noreturn]] void refuse_overlap(const std::string& path) {
  throw Error({.message = fmt::format("another process is writing {}", path),
               .hint = "wait until it has finished, or name another file with -o"});
}

/// False only if someone else has the lock; not every file system has locks.
bool lock_if_free(int fd) {
  return ::flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool still_has_name(const Fd& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return ::fstat(file.get(), &opened) == 0 && ::lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat status {};
  if (path_.empty()) throw Error({.message = "the output's name is empty"});
  if (path_ == "-") {
    stream_ = Fd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (::lstat(path_.c_str(), &status) != 0 || S_ISREG(status.st_mode)) {
    draft_.emplace(path_, "name another file with -o");
    lock_if_free(draft_->fd());  // Tells claim_previous() that it is still being written.
  } else {
    if (is_own_stream(status)) stream_ = open_file(path_, O_WRONLY | O_NOFOLLOW | O_NOCTTY);
    // What was opened need not be what was looked at.
    if (!stream_ || ::fstat(stream_.get(), &status) != 0 || !is_own_stream(status))
      refuse(path_, status);
  }
}

bool OutputFile::claim_previous() {
  const Fd& previous =
      claimed_.emplace(::open(path_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!previous) {
    const int code = errno;
    if (code == ENOENT) return false;
    throw system_error(code, "cannot open " + path_);
  }
  if (!lock_if_free(previous.get()) || !still_has_name(previous, path_)) refuse_overlap(path_);
  return true;
}

void OutputFile::publish(bool keep_old) {
  if (!draft_ || draft_->is_published()) return;
  if (claimed_ && !*claimed_) {
    if (!draft_->publish_if_absent()) refuse_overlap(path_);
    return;
  }
  if (claimed_ && !still_has_name(*claimed_, path_)) refuse_overlap(path_);
  const std::string old = path_ + ".old";
  if (keep_old && ::rename(path_.c_str(), old.c_str()) != 0 && errno != ENOENT) {
    const int code = errno;
    throw system_error(code, fmt::format("cannot rename {} to {}", path_, old));
  }
  draft_->publish();
  claimed_.reset();  // The old file takes up room for as long as it is open.
}

}  // namespace base
