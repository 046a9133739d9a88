#include "tests/support/terminal.h"

#include <chrono>
#include <thread>

#include "tests/support/process.h"

namespace tests {

Terminal::Terminal(const std::string& line) {
  tmux({"-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "24", "sh", "-c", line});
}

Terminal::~Terminal() {
  tmux({"kill-server"});
}

std::string Terminal::tmux(std::vector<std::string> words) {
  words.insert(words.begin(), {"tmux", "-S", folder_.path("socket")});
  return run(words).out;
}

std::string Terminal::await(std::vector<std::string> keys,
                            const std::function<bool(const std::string&)>& is_expected) {
  keys.insert(keys.begin(), "send-keys");
  if (keys.size() > 1) tmux(keys);
  std::string screen = tmux({"capture-pane", "-p"});
  for (int tries = 0; tries < 1000 && !is_expected(screen); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    screen = tmux({"capture-pane", "-p"});
  }
  return screen;
}

}  // namespace tests
