#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace cli::kprobe {

/// perf probe's --filter: globs, each perhaps after a '!', joined by '&' and, more loosely, by '|'.
class NameFilter {
 public:
  /// Throws a UsageError if `text` is malformed.
  explicit NameFilter(std::string_view text);

  [[nodiscard]] bool matches(std::string_view name) const;

 private:
  struct Test {
    std::string glob;
    bool is_negated = false;
  };

  std::vector<std::vector<Test>> alternatives_;
};

}  // namespace cli::kprobe
