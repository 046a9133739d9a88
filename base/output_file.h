#pragma once
#include <optional>
#include <string>

#include "base/draft.h"
#include "base/file.h"

namespace base {

/// The output that a user has named. A file is a Draft until it is published, so that a failure
/// leaves the previous one as it was.
class OutputFile {
 public:
  /// "-" is standard output. Throws for a folder, a symbolic link, or another user's named pipe.
  explicit OutputFile(std::string path);

  [[nodiscard]] int fd() const { return draft_ ? draft_->fd() : stream_.get(); }
  /// For messages.
  [[nodiscard]] std::string name() const { return path_ == "-" ? "standard output" : path_; }
  /// Whether it is a pipe or a device, in which a writer cannot go back.
  [[nodiscard]] bool is_stream() const { return !draft_; }

  /// Gives the file its name. What had that name becomes NAME.old, if it is kept.
  void publish(bool keep_old = true);

 private:
  std::string path_;
  std::optional<Draft> draft_;
  Fd stream_;
};

}  // namespace base
