#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "why/explain.h"
#include "why/failed_call.h"

namespace why {

/// One line of JSON.
[[nodiscard]] std::string failure_json(const FailedCall& call, const Explanation& explanation);

/// "-22 (EINVAL)", "NULL" or "false".
[[nodiscard]] std::string result_text(const Failure& failure);

/// Groups failures that have the same result and the same cause.
class Summary {
 public:
  /// True for the first of its kind.
  bool add(const FailedCall& call, const Explanation& explanation);

  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  [[nodiscard]] std::size_t kinds() const { return groups_.size(); }
  /// The most frequent first. `is_verbose` shows each whole path, and not just its end.
  [[nodiscard]] std::string text(const std::string& function, bool is_verbose) const;

 private:
  struct Group {
    FailedCall call;  // The first, like the next.
    Explanation explanation;
    std::uint64_t count = 0;
    bool has_other_paths = false;
  };

  /// The value, the line, the clause or the callee, the doubt, and the candidates.
  using Cause =
      std::tuple<std::int64_t, std::optional<Line>, std::string, std::string, std::vector<Line>>;

  std::map<Cause, Group> groups_;
  std::uint64_t failures_ = 0;
};

/// The same for one failure of a system call.
[[nodiscard]] std::string system_call_text(const FailedCall& call, const Explanation& explanation,
                                           bool is_verbose);

}  // namespace why
