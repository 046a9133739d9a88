#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace trace::record {

/// A command whose process exists, so that events can be opened on it, before it begins.
class Workload {
 public:
  enum class Streams { inherited, output_to_stderr, muted };

  Workload(std::vector<std::string> command, Streams streams);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  /// A command that still runs is told to end, and not waited for.
  ~Workload();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Lets it begin. Throws if it cannot be executed.
  void start();
  [[nodiscard]] bool has_ended();

  /// Tells it to end if it still runs, and waits. Returns its exit status as a shell would, or 0 if
  /// it died of being told.
  int finish();

 private:
  bool reap(int flags);

  std::vector<std::string> command_;
  base::Fd channel_;  // Carries the word to begin one way, and exec's errno the other.
  pid_t pid_ = -1;
  std::optional<int> status_;
};

}  // namespace trace::record
