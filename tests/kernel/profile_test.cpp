#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "tests/kernel/live.h"

namespace tests {
namespace {

/// The words of each line that contains `text`.
std::vector<Words> lines_with(std::string_view text, const std::string& output) {
  std::vector<Words> found;
  for (const std::string_view line : base::lines(output)) {
    const std::vector<std::string_view> words = base::words(line);
    if (line.find(text) != std::string_view::npos) found.emplace_back(words.begin(), words.end());
  }
  return found;
}

KERNEL_CASE("shares by symbol are perf's", "[profile]") {
  must({"ktrace", "record", "-e", "cpu-clock", "-F", "200", "--", "seek", "200000"});
  const auto shares_from = [](const std::string& tool) {
    std::vector<Words> rows = lines_with(
        "%",
        must({tool, "report", "--stdio", "--sort", "sym", "--kallsyms", "/proc/kallsyms"}).out);
    std::erase_if(rows, [](const Words& row) { return row[0] == "#"; });  // perf's random tip.
    std::ranges::sort(rows);
    return rows;
  };
  const std::vector<Words> ours = shares_from("ktrace");
  CHECK(ours.size() > 2);
  CHECK(ours == shares_from("perf"));
}

KERNEL_CASE("a copied user stack is unwound through code without frame pointers", "[profile]") {
  must({"ktrace", "record", "-e", "syscalls:sys_enter_lseek", "--call-graph", "dwarf", "--", "seek",
        "3"});
  // The C library's lseek makes no frame, so following frame pointers would skip its caller.
  CHECK_THAT(
      must({"ktrace", "export", "--to", "folded"}).out,
      Catch::Matchers::Matches(R"(seek;_start;.*;main;seek_all[^;]*;[^;]*lseek[^;]*(;.*)? 3\n)"));
}

KERNEL_CASE("counts in a folder equal a plain recording's", "[profile]") {
  const Probes probes = Probes::define({"p:test/seek " + seek_spec("")});
  const Words work{"-e", "test:seek", "-g", "--", "seek", "-t", "12", "50"};
  must_shell(fmt::format("ktrace record {}", fmt::join(work, " ")));
  must_shell(fmt::format("ktrace record --aggregate counts --separate thread,cpu {}",
                         fmt::join(work, " ")));
  const Words report{"ktrace",      "report",        "-n", "-s",          "sym", "-S",
                     kSeekFunction, "--no-children", "-g", "folded,count"};
  const auto rows_of = [&](const Words& more) {
    Words command = report;
    command.insert(command.end(), more.begin(), more.end());
    return lines_with(kSeekFunction, must(command).out);
  };
  const std::vector<Words> counted = rows_of({"-i", "counts"});
  CHECK(counted.at(0) == Words{"100.00%", "600", "[k]", kSeekFunction});
  CHECK(counted == rows_of({"--max-stack", "2"}));
  CHECK(
      lines_with(":seek", must({"ktrace", "report", "-i", "counts", "-s", "tid", "-g", "none"}).out)
          .size() == 12 + 1);
}

KERNEL_CASE("counts survive a kill", "[profile]") {
  Background seeker({"seek", "-w", "go", "-h", "70"});
  await_file("go.ready");
  Background recorder({"ktrace", "record", "--aggregate", "counts", "-e",
                       "syscalls:sys_enter_lseek", "-p", seeker.pid()});
  recorder.await_message("counting");
  touch("go");
  const auto has_all = [] {
    return run({"ktrace", "report", "-i", "counts"}).out.find("Samples: 70 ") != std::string::npos;
  };
  await(has_all, "the counts");
  recorder.finish(SIGKILL);
  CHECK(has_all());
}

KERNEL_CASE("top counts what happens while it runs", "[profile]") {
  const Outcome outcome = must({"ktrace", "top", "-e", "syscalls:sys_enter_lseek", "-d", "100",
                                "-n", "-s", "comm,fd", "--", "seek", "40"});
  CHECK(lines_with("%", outcome.out) == std::vector<Words>{{"100.00%", "40", "seek", "99"}});
}

KERNEL_CASE("sched and timechart see a known sleep", "[analyses]") {
  must({"ktrace", "timechart", "record", "--", "troubles", "sleep", "3"});
  // A sleep's timer starts while its task still runs. So the 50 ms lie between the starts of two
  // runs, and a busy host can move any part of them out of the wait.
  std::vector<double> waits;
  double last_runtime = 0;
  for (const Json& run :
       json_lines(must({"ktrace", "sched", "timehist", "--format", "json"}).out)) {
    if (run.at("comm") != "troubles") continue;
    if (!run.at("wait").is_null() && last_runtime + run.at("wait").get<double>() >= 49.9e6)
      waits.push_back(run.at("wait"));
    last_runtime = run.at("runtime");
  }
  REQUIRE(waits.size() >= 3);
  CHECK(std::ranges::max(waits) >= 49e6);
  CHECK(lines_with("troubles", must({"ktrace", "sched", "latency"}).out).size() == 1);
  CHECK_THAT(must({"ktrace", "timechart", "-o", "-"}).out, Contains(">troubles:"));
}

KERNEL_CASE("lock contention finds a known wait, or names the event that it lacks", "[analyses]") {
  if (!kernel_has_event("lock:contention_begin")) {
    CHECK_THAT(run({"ktrace", "lock", "record", "--", "true"}).err,
               Contains("no event lock:contention_begin"));
    return;
  }
  const Tmpfs memory("memory");
  must({"env", "-C", "memory", "ktrace", "lock", "record", "-o", "../perf.data", "--", "troubles",
        "contend", "2"});
  const std::vector<Words> waits =
      lines_with("fdget_pos", must({"ktrace", "lock", "contention"}).out);
  REQUIRE(waits.size() == 1);
  CHECK(waits[0].at(0) == "2");
  CHECK(waits[0].at(7) == "mutex");
}

KERNEL_CASE("kmem finds a known leak", "[analyses]") {
  must({"ktrace", "kmem", "record", "--", "troubles", "leak", "17"});
  const std::vector<Words> leaks =
      lines_with("newque+", must({"ktrace", "kmem", "stat", "--live"}).out);
  REQUIRE(leaks.size() == 1);
  CHECK(leaks[0].at(3) == "17");
}

KERNEL_CASE("counts keep their names when a program is replaced during the run", "[profile]") {
  must_shell("cp \"$(command -v seek)\" first; cp \"$(command -v troubles)\" second");
  const std::string work =
      "mv first app; ./app 5; until [ -e cache/\"$PWD\"/app ]; do sleep 0.1; done; "
      "mv second app; ./app contend 1";
  must({"env", "PERF_BUILDID_DIR=cache", "ktrace", "record", "--aggregate", "counts", "-e",
        "syscalls:sys_enter_lseek", "--call-graph", "dwarf", "--", "sh", "-c", work});
  const std::string text = must({"env", "PERF_BUILDID_DIR=cache", "ktrace", "report", "-i",
                                 "counts", "-s", "sym", "-g", "folded,0,count"})
                               .out;
  CHECK_THAT(text, Catch::Matchers::Matches(R"([^]*\n5 seek_all[^;]*;main\n[^]*)"));
  CHECK_THAT(text, Catch::Matchers::Matches(R"([^]*\n1 [^;]*lseek[^;]*;(contend|main)\n[^]*)"));
}

}  // namespace
}  // namespace tests
