// Runs the commands of the README, the tutorial and the cookbook, and compares what each prints
// with what its page shows.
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

/// Without what differs between runs: numbers with their units, bars, padding and files' paths.
std::string outline(const std::string& text) {
  static const std::regex varying(R"(\b(ffff[0-9a-f]+|[0-9][0-9a-z.]*)|[ \t#]+|\(/\S*\))");
  return std::regex_replace(text, varying, "");
}

KERNEL_CASE("the manual's commands print what it shows", "[cookbook]") {
  const Job job = GENERATE(from_range(read_jobs()));
  const Outcome outcome = run({"bash", "-c", job.commands});
  run({"rmmod", "tun"});  // Other cases expect it not to be loaded.
  INFO(job.commands << outcome.out << outcome.err);
  // The page shows Linux 6.1. Another kernel has other source lines and stacks.
  const std::size_t compared = kernel_is("6.1") ? job.shown.size() : 1;
  REQUIRE_FALSE(job.shown.empty());
  for (std::size_t index = 0; index < compared; ++index)
    CHECK_THAT(outline('\n' + outcome.out), Contains(outline('\n' + job.shown[index] + '\n')));
}

}  // namespace
}  // namespace tests
