#pragma once
#include <unistd.h>

#include "base/file.h"
#include "trace/format/buffer.h"

namespace trace::format {

/// A buffer that drains into a file descriptor, which it does not own. Nothing is written unasked.
class Output : public Buffer {
 public:
  explicit Output(int fd = STDOUT_FILENO) : fd_(fd) {}

  [[nodiscard]] int fd() const { return fd_; }

  /// Throws if the bytes cannot be written.
  void flush() {
    const std::string_view pending = view();
    clear();
    base::write_all(fd_, pending, "the output");
  }

  void flush_if_full() {
    if (size() >= kFull) flush();
  }

 private:
  static constexpr std::size_t kFull = 60 << 10;  // With one more line it still fits a pipe.

  int fd_;
};

}  // namespace trace::format
