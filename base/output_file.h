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

  /// Says that this file will carry on the one that has its name now, and whether there is one.
  /// Throws if another OutputFile is still writing or carrying on that one. publish() then throws
  /// rather than replace any other.
  bool claim_previous();

  /// Gives the file its name. What had that name becomes NAME.old, if it is kept.
  void publish(bool keep_old = true);

 private:
  std::string path_;
  std::optional<Draft> draft_;
  Fd stream_;
  std::optional<Fd> claimed_;  // Holds an empty descriptor if there was no file to claim.
};

}  // namespace base
