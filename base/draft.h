#pragma once
#include <string>

#include "base/file.h"

namespace base {

/// A private file that grows under a temporary name beside its own, and goes unless it is
/// published.
class Draft {
 public:
  /// `hint` is for the error if the file cannot be made.
  explicit Draft(std::string path, const std::string& hint = {});
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] bool is_published() const { return temporary_.empty(); }
  /// Gives the file its name in one step. A symlink there is replaced, not followed.
  void publish();
  /// The same, but false if something has that name.
  [[nodiscard]] bool publish_if_absent();

 private:
  std::string path_;
  std::string temporary_;
  Fd fd_;
};

}  // namespace base
