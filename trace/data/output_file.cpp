#include "trace/data/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"

namespace trace::data {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  constexpr const char* kChooseAnother = "name another file with -o";
  struct stat status {};
  if (path_.empty()) throw base::Error({.message = "the output's name is empty"});
  if (path_ == "-") {
    fd_ = base::Fd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (::lstat(path_.c_str(), &status) != 0 || S_ISREG(status.st_mode)) {
    std::string temporary = path_ + ".XXXXXX";
    fd_ = base::Fd(::mkostemp(temporary.data(), O_CLOEXEC));
    const int code = errno;
    if (!fd_) throw base::system_error(code, "cannot create " + path_, kChooseAnother);
    temporary_ = std::move(temporary);
    is_stream_ = false;
  } else if (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)) {
    fd_ = base::open_file(path_, O_WRONLY | O_NOFOLLOW | O_NOCTTY);
  } else {
    const char* kind = S_ISLNK(status.st_mode)   ? "a symbolic link, which is not followed"
                       : S_ISDIR(status.st_mode) ? "a folder"
                                                 : "not a regular file";
    throw base::Error({.message = fmt::format("{} is {}", path_, kind), .hint = kChooseAnother});
  }
  if (::isatty(fd_.get()) != 0) {
    throw base::Error({.message = "a recording is not written to a terminal",
                       .hint = "pipe it into 'ktrace script -i -', or name a file with -o"});
  }
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::publish(bool keep_old) {
  if (temporary_.empty()) return;
  const std::string old = path_ + ".old";
  if (keep_old && ::rename(path_.c_str(), old.c_str()) != 0 && errno != ENOENT) {
    const int code = errno;
    throw base::system_error(code, fmt::format("cannot rename {} to {}", path_, old));
  }
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) {
    const int code = errno;
    throw base::system_error(code, "cannot create " + path_);
  }
  temporary_.clear();
}

}  // namespace trace::data
