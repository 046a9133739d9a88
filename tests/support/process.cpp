#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "tests/support/scratch.h"

namespace tests {

pid_t start(std::vector<std::string> command, const std::string& in, const std::string& out,
            const std::string& err) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, in.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, command.at(0).c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw base::system_error(failure, "cannot run " + command[0]);
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Outcome run(std::vector<std::string> command, const std::string& input) {
  Scratch scratch;
  const std::string in = scratch.write("in", input);
  const std::string out = scratch.write("out", "");
  const std::string err = scratch.write("err", "");
  const int status = wait_for(start(std::move(command), in, out, err));
  return {.status = status, .out = base::read_file(out), .err = base::read_file(err)};
}

Outcome run_capped(std::vector<std::string> command, const std::string& input, int megabytes) {
#ifdef SANITIZED
  // A sanitizer reserves terabytes of addresses, and is slow.
  command.insert(command.begin(),
                 {"env", "ASAN_OPTIONS=hard_rss_limit_mb=" + std::to_string(2 * megabytes),
                  "prlimit", "--cpu=100"});
#else
  command.insert(command.begin(),
                 {"prlimit", "--as=" + std::to_string(megabytes * 1'000'000), "--cpu=10"});
#endif
  return run(std::move(command), input);
}

}  // namespace tests
