// A cure that does not work is worse than none, so what hints propose is run.
#include <fmt/format.h>

#include <filesystem>
#include <regex>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/fixtures.h"
#include "tests/support/kernels.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace tests {
namespace {

Outcome kprobe_offline(const std::string& command, const std::string& operand) {
  std::vector<std::string> words = {built_tool("kprobe"), command, "-k", vmlinux("6.1"), "-s",
                                    kernel_source("6.1"), operand};
  if (command == "add") words.emplace_back("-n");
  return run(words);
}

/// The part of the hint for `spec` that the pattern's group matches.
std::string proposal_for(const std::string& spec, const std::string& pattern) {
  const std::string said = kprobe_offline("add", spec).err;
  std::smatch found;
  INFO(said);
  REQUIRE(std::regex_search(said, found, std::regex("hint: .*" + pattern)));
  return found[1];
}

TEST_CASE("a spec that a hint proposes is taken") {
  // A mistake, where its hint has the proposal, and the spec that this belongs in.
  const auto [spec, pattern, mended] = GENERATE(table<std::string, std::string, std::string>({
      {"vfs_read +2($arg2):be", "as in (.*)", "vfs_read {}"},
      {"vfs_read -u2($arg2):be", "as in (.*)", "vfs_read {}"},
      {"vfs_read %si:be", "as in (.*)", "vfs_read {}"},
      {"vfs_read \\42:be", "as in (.*)", "vfs_read {}"},
      {"vfs_read $arg1->f_mode", "as in (.*)", "vfs_read {}"},
      {"vfs_read +8($arg1)->f_mode", "as in (.*)", "vfs_read {}"},
      {"vfs_read *file->private_data", "as in (.*)", "vfs_read {}"},
      {"vfs_read file.f_mode", "as in (.*)", "vfs_read {}"},
      {"vfs_read pos:ipv4", "write (.*)", "vfs_read {}"},
      {"vfs_read file->dentry", "mean '(.*)'", "vfs_read file->{}"},
      {"vfs_read cuont", "mean '(.*)'", "vfs_read {}"},
      {"vfs_read buf:strnig", "mean '(.*)'", "vfs_read buf:{}"},
      {"vfs_read $retval", "write (.*)", "{} $retval"},
      {"vfs_read%return retval", "mean '(.*)'", "vfs_read%return {}"},
      {"vfs_read+0x5/0x1", "write (.*)", "{}"},
      {"vfs_raed", "mean '(\\w*)'", "{}"},
      {"mount", "is '(.*)'", "{}"},
      {"my.read=vfs_read", "as in '(.*)'", "{}=vfs_read"},
  }));
  CAPTURE(spec);
  const std::string proposed = fmt::format(fmt::runtime(mended), proposal_for(spec, pattern));
  const Outcome outcome = kprobe_offline("add", proposed);
  CAPTURE(proposed, outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("a query that a hint proposes is answered") {
  const auto [spec, command] = GENERATE(table<std::string, std::string>({
      {"vfs_read file->zzzzzzzz", "type"},
      {"fdget_pos%return", "lines"},
  }));
  CAPTURE(spec);
  const Outcome outcome =
      kprobe_offline(command, proposal_for(spec, fmt::format("'kprobe {} (\\w+)'", command)));
  CAPTURE(outcome.err);
  CHECK(outcome.status == 0);
  CHECK_FALSE(outcome.out.empty());
}

/// "ktrace list -v {}" for each command that the tools' own source has in single quotes.
std::set<std::string> quoted_commands() {
  const std::regex quoted("'((kprobe|ktrace) [-a-z][^'\"]*)'");
  std::set<std::string> commands;
  for (const char* folder : {"bpf", "cli", "graph", "live", "probe", "trace", "tracefs", "why"}) {
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(fixture_source("../../") + folder)) {
      if (file.path().extension() != ".cpp" && file.path().extension() != ".h") continue;
      const std::string text = base::read_file(file.path());
      for (const std::string_view line : base::lines(text)) {
        std::cmatch found;
        if (line.find("'k") != std::string_view::npos &&
            std::regex_search(line.begin(), line.end(), found, quoted)) {
          commands.insert(found[1]);
        }
      }
    }
  }
  return commands;
}

TEST_CASE("each command that a message quotes exists, with its flags") {
  const std::set<std::string> commands = quoted_commands();
  CHECK(commands.contains("ktrace sched record"));
  for (const std::string& command : commands) {
    std::vector<std::string> call;
    std::vector<std::string> flags;
    for (const std::string_view word : base::words(command)) {
      if (word.starts_with('-') && word.size() > 1) flags.emplace_back(word);
      if (flags.empty() && std::islower(word[0]) != 0) call.emplace_back(word);
    }
    const std::string usage = fmt::format("Usage: {} {}", call[0], call.size() > 1 ? call[1] : "");
    call[0] = built_tool(call[0]);
    call.emplace_back("--help");
    const std::string help = run(call).out;
    CAPTURE(command);
    CHECK_THAT(help, Contains(usage));
    for (const std::string& flag : flags) CHECK_THAT(help, Contains(flag));
  }
}

}  // namespace
}  // namespace tests
