#pragma once
#include <functional>
#include <string>
#include <vector>

#include "tests/support/scratch.h"
#include "tests/support/test.h"

namespace tests {

/// A terminal of tmux's, with a server of its own, in which a line of shell runs.
class Terminal {
 public:
  explicit Terminal(const std::string& line);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  std::string tmux(std::vector<std::string> words);
  /// Presses the keys, by tmux's names, and waits for the screen to match. The case fails if it
  /// does not.
  void expect(const std::vector<std::string>& keys, const auto& matcher) {
    REQUIRE_THAT(await(keys, [&](const std::string& screen) { return matcher.match(screen); }),
                 matcher);
  }

 private:
  /// Returns the last screen that it saw.
  std::string await(std::vector<std::string> keys,
                    const std::function<bool(const std::string&)>& is_expected);

  Scratch folder_;
};

}  // namespace tests
