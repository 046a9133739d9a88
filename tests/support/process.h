#pragma once
#include <sys/types.h>

#include <string>
#include <vector>

namespace tests {

struct Outcome {
  int status = 0;  // 128 + N after signal N, as in the shell.
  std::string out;
  std::string err;
};

/// Runs a program, found through PATH, to its end. `input` is its standard input.
Outcome run(std::vector<std::string> command, const std::string& input = {});

/// The same under caps that hostile input must stay within: `megabytes`, and ten seconds of CPU
/// time.
Outcome run_capped(std::vector<std::string> command, const std::string& input = {},
                   int megabytes = 500);

/// Starts a program with these files as its standard input, output and error.
[[nodiscard]] pid_t start(std::vector<std::string> command, const std::string& in,
                          const std::string& out, const std::string& err);
/// Returns its status, as in Outcome.
int wait_for(pid_t child);

}  // namespace tests
