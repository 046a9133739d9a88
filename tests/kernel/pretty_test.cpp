// The layout of watch for people.
#include <regex>

#include "tests/kernel/live.h"
#include "tests/support/terminal.h"

namespace tests {
namespace {

using Catch::Matchers::Matches;

/// Each line without its time and its task, and with "TIME" for a duration.
Words pretty_lines(const Words& arguments) {
  std::string text = must(joined({"ktrace", "watch", "--format=pretty"}, arguments)).out;
  text = std::regex_replace(text, std::regex(R"((^|\n) ?\d+\.\d{6} \S+ +\d+ +)"), "$1");
  text = std::regex_replace(text, std::regex(R"(  [0-9.]+(ns|us|ms|s)\b)"), "  TIME");
  const std::vector<std::string_view> lines = base::lines(text);
  return {lines.begin(), lines.end()};
}

LIVE_CASE("the pretty layout shows a call with its parameters, result and caller", "[pretty]") {
  CHECK(pretty_lines({"-x", "corners", "sink_to%return", "--", "corners", "nest", "2"}) ==
        Words{"sink_to(depth=1) = 1  TIME  from sink_to", "sink_to(depth=2) = 2  TIME  from main"});
  const Words failed = pretty_lines({"vfs_read%return count $retval", "--where", "retval < 0", "--",
                                     "sh", "-c", "head -c 77 / 2>/dev/null; true"});
  REQUIRE(failed.size() == 1);
  CHECK_THAT(failed[0], Matches(R"(vfs_read\(count=77\) = -21 EISDIR  TIME  from \w+read)"));
  CHECK_THAT(pretty_lines({"lseek", "--", "seek", "-f", "-5", "1"}).at(0),
             Matches(system_call("lseek") + R"(\(fd=99, offset=-5, whence=0\))"));
}

LIVE_CASE("the pretty layout shows the names that a system call is given", "[pretty]") {
  const Words lines = pretty_lines({"chdir%return", "--", "sh", "-c", "cd /nosuch 2>&-; true"});
  REQUIRE(lines.size() == 1);
  CHECK_THAT(lines[0], Contains(system_call("chdir") + R"((filename="/nosuch") = -2 ENOENT)"));
}

LIVE_CASE("the pretty layout names a system call's errno, and keeps a tracepoint's words",
          "[pretty]") {
  const Words lines = pretty_lines({"syscalls:sys_exit_mkdirat", "syscalls:sys_exit_chdir",
                                    "signal:signal_generate", "--", "sh", "-c",
                                    "cd /nosuch 2>/dev/null; cd /; kill -WINCH $$"});
  REQUIRE(lines.size() >= 3);  // BPF also sees the SIGCHLD with which the shell ends.
  CHECK(lines[0] == "sys_exit_chdir = -2 ENOENT");
  CHECK(lines[1] == "sys_exit_chdir = 0");
  CHECK_THAT(lines[2], Catch::Matchers::StartsWith("signal_generate: sig=28 errno=0"));
}

KERNEL_CASE("latency shows its slowest calls and spans in the pretty layout", "[pretty]") {
  const Words latency = {"ktrace", "latency", "--format=pretty"};
  const std::string calls = must(joined(latency, {"lseek", "--", "seek", "-f", "7", "1"})).out;
  const std::string spans =
      must(joined(latency, {"--from=syscalls:sys_enter_lseek", "--to=syscalls:sys_exit_lseek",
                            "--key=tid", "--", "seek", "-f", "7", "1"}))
          .out;
  INFO(calls << spans);
  CHECK(
      std::regex_search(calls, std::regex(R"(offset=7, whence=0\) = \S+  [0-9.]+[mun]s  from )")));
  CHECK(std::regex_search(spans, std::regex(R"(sys_enter_lseek\(fd=99, .*\)  [0-9.]+[mun]s
)")));
}

KERNEL_CASE("a pretty stack has lines and inlined frames, and no image's path", "[pretty]") {
  const std::string text =
      must({"ktrace", "watch", "--format=pretty", "-g", "null_lseek", "--", "seek", "1"}).out;
  INFO(text);
  CHECK(std::regex_search(
      text, std::regex(R"(\n    \w*sys_lseek( \(inlined\))? +fs/read_write.c:\d+\n)")));
  CHECK(std::regex_search(text, std::regex(R"(\n    \w+ \(inlined\) +\S+:\d+\n)")));
  CHECK_THAT(text, !Contains("vmlinux") && Contains("[seek]\n"));
  CHECK(text.find("[seek]") == text.rfind("[seek]"));
}

KERNEL_CASE("a terminal gets the pretty layout within its width, and a pipe gets text",
            "[pretty]") {
  const std::string watch = "ktrace watch -q vfs_read%return --where 'pid > 0' -- head -c 77 /";
  Terminal terminal("stty cols 60; " + watch + " 2>/dev/null; echo ended; sleep 600");
  terminal.expect({}, Contains("ended"));
  const std::string screen = terminal.tmux({"capture-pane", "-p"});
  CHECK_THAT(screen, Contains("count=77,") && Contains("-21 EISDIR") && !Contains("probe:"));
  for (const std::string_view line : base::lines(screen)) CHECK(line.size() <= 60);
  CHECK_THAT(run({"sh", "-c", watch}).out,
             Contains("probe:vfs_read__return: (") && !Contains("count="));
}

}  // namespace
}  // namespace tests
