#include "base/draft.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"

namespace base {

Draft::Draft(std::string path, const std::string& hint)
    : path_(std::move(path)),
      temporary_(path_ + ".XXXXXX"),
      fd_(::mkostemp(temporary_.data(), O_CLOEXEC)) {
  const int code = errno;
  if (!fd_) throw system_error(code, "cannot create " + path_, hint);
}

Draft::~Draft() {
  if (!is_published()) ::unlink(temporary_.c_str());
}

void Draft::publish() {
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) {
    const int code = errno;
    throw system_error(code, "cannot replace " + path_);
  }
  temporary_.clear();
}

bool Draft::publish_if_absent() {
  if (::renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) == 0) {
    temporary_.clear();
    return true;
  }
  // Not every file system has that flag.
  if (errno == EEXIST || ::access(path_.c_str(), F_OK) == 0) return false;
  publish();
  return true;
}

}  // namespace base
