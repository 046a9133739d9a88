// Runs the commands of the README, the tutorial and the cookbook, and compares the values that
// each prints with those that its page shows.
#include <filesystem>
#include <regex>

#include "base/file.h"
#include "base/text.h"
#include "tests/kernel/harness.h"
#include "tests/support/fixtures.h"

namespace tests {
namespace {

struct Job {
  std::string commands;
  Words shown;
};

/// A job is a block of "sh", and the block of "text" that follows it, in which "..." is a cut.
std::vector<Job> read_jobs() {
  std::string page;
  for (const char* name : {"README.md", "docs/tutorial.md", "docs/cookbook.md"})
    page += base::read_file(fixture_source("../../") + name);
  std::vector<Job> jobs;
  std::string_view block;
  for (const std::string_view line : base::lines(page)) {
    if (line.starts_with("```")) {
      block = line;
      if (block == "```sh") jobs.emplace_back();
    } else if (block == "```sh") {
      jobs.back().commands.append(line) += '\n';
    } else if (block == "```text" && base::trim(line) != "...") {
      jobs.back().shown.emplace_back(line);
    }
  }
  return jobs;
}

/// Hides what differs between runs, or between Debian's point releases. All other numbers stay.
std::string without_varying(std::string text) {
  static const std::vector<std::pair<std::regex, const char*>> kVarying = {
      {std::regex(R"([ \t]+)"), " "},
      {std::regex(R"(\n )"), "\n"},
      {std::regex(R"( \d+ \[\d+\] \d+\.\d+:)"), " PID [CPU] TIME:"},
      {std::regex(R"(\n\d+\.\d{6} (\S+) \d+ )"), "\nSECONDS $1 PID "},
      {std::regex(R"((first in \S+ |pid=)\d+)"), "$1PID"},
      {std::regex(R"(\b(ffff|7f)[0-9a-f]{8,12}\b)"), "ADDRESS"},
      {std::regex(R"(\+0x[0-9a-f]+( \(/\S*\))?)"), "+OFFSET"},
      {std::regex(R"((\.c|vfs_read):\d+)"), "$1:LINE"},
      {std::regex(R"(\b[0-9.]+(ns|us|ms|s)\b)"), "TIME"},
      {std::regex(R"(TIME \d+ \|[# ]*\|)"), "TIME COUNT BAR"},
      {std::regex(R"(\d+ \+ 128 )"), "SECTOR + 128 "},
      {std::regex(R"(\b0xffff[0-9a-f]{12}\b)"), "ADDRESS"},
      {std::regex(R"(:\d+ > )"), ":PORT > "},
      {std::regex(R"(\b0x(5|aaaa)[0-9a-f]{8,11}\b)"), "ADDRESS"},
      {std::regex("__arm64_sys_"), "__x64_sys_"},
      // The files that a shell opens, and the folders of /sys/module.
      {std::regex(R"(count 1[1-9]\d,)"), "count HUNDRED-ODD,"},
      {std::regex(R"(\(bytes_alloc\)\n\d+ \d+)"), "(bytes_alloc)\nCOUNT SUM"},
  };
  for (const auto& [pattern, name] : kVarying) text = std::regex_replace(text, pattern, name);
  return text;
}

/// Another kernel has other source lines and stacks, but the same events and results.
bool holds_on_any_kernel(const std::string& line) {
  static const std::regex kResult(
      R"(PID \[CPU\] TIME:|^SECONDS|returned -|missed|^ok |^removed|^count|^vfs_read@|^\w+ = )");
  static const std::regex kChanged("block:|kfree_skb");  // Their fields and flags.
  // Linux 5.10 counts it as a miss when a probe faults on a name.
  if (kernel_is("5.10") && line.starts_with("count HUNDRED-ODD")) return false;
  return std::regex_search(line, kResult) && !std::regex_search(line, kChanged);
}

/// Makes each call of a tool note its status, and the one that it owes: that of its workload when
/// run alone, or else 0.
constexpr const char* kNoteStatuses = R"sh(
noted() {
  command "$@"
  local status=$? call="$1 $2"
  while (($#)) && [[ $1 != -- ]]; do shift; done
  "${@:2}" >/dev/null 2>&1
  echo "$status $? $call" >>statuses
}
kprobe() { noted kprobe "$@"; }
ktrace() { noted ktrace "$@"; }
)sh";

KERNEL_CASE("the manual's commands print what it shows", "[cookbook]") {
  const Job job = GENERATE(from_range(read_jobs()));
  SKIP_IF(kIsArm64 && job.commands.find("ktrace writes") != std::string::npos,
          "arm64 traps before the store");
  SKIP_IF(kernel_is("5.10") && job.commands.find("--by reason") != std::string::npos,
          "this kernel gives no reason for a drop");
  allow_kernel_message("Bad value for 'nr_inodes'");
  const Outcome outcome = run({"bash", "-c", kNoteStatuses + job.commands});
  run({"rmmod", "tun"});  // Other cases expect it not to be loaded.
  INFO(job.commands << outcome.out << outcome.err);

  const std::string statuses = base::read_file("statuses");
  std::filesystem::remove("statuses");
  for (const std::string_view line : base::lines(statuses)) {
    CAPTURE(line);
    CHECK(base::words(line).at(0) == base::words(line).at(1));
  }

  std::string page = "\n";
  for (const std::string& line : job.shown) page += line + '\n';
  page = without_varying(page);
  const std::string printed = without_varying('\n' + outcome.out);
  const std::vector<std::string_view> shown = base::lines(std::string_view(page).substr(1));
  REQUIRE_FALSE(shown.empty());
  const bool is_kernel_of_page = kernel_is("6.1") && !kIsArm64;
  CHECK_FALSE(outcome.out.empty());
  for (const std::string_view each : shown) {
    const std::string line(each);
    if (is_kernel_of_page || holds_on_any_kernel(line))
      CHECK_THAT(printed, Contains('\n' + line + '\n'));
  }
}

}  // namespace
}  // namespace tests
