#pragma once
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

}  // namespace tests
