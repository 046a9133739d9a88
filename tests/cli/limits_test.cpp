// The limits of docs/limits.md, tried under caps on memory and time. Those of recordings are tried
// in tests/trace, where every run is capped.
#include "base/text.h"
#include "tests/support/fixtures.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace tests {
namespace {

std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

Outcome resolve(const std::string& specs, const std::string& file = "-") {
  return run_capped(
      {built_tool("kprobe"), "add", "-n", "-x", fixture("values-gcc-O0"), "--file", file}, specs);
}

TEST_CASE("a spec past a limit is refused within the caps") {
  const auto [start, piece, count, message] =
      GENERATE(table<std::string, std::string, std::size_t, std::string>({
          {"main ", "argc", 5'000'000, "at most 16384 bytes"},
          {"main ", "(", 16'000, "may nest 64 deep"},
          {"main ", "*", 16'000, "operators in all"},
          {"main argv", "[0]", 1000, "at most 64 steps"},
          {"main ", "container_of(", 1000, "may nest 64 deep"},
      }));
  const Outcome outcome = resolve(start + repeated(piece, count));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains(message));
  CHECK(outcome.err.size() < 1000);
}

TEST_CASE("what is just within the limits is quick") {
  CHECK(resolve("main " + repeated("(", 60) + "argc" + repeated(")", 60)).status == 0);
  CHECK(resolve(repeated("\n", 4'000'000) + "main argc").status == 0);
  std::string specs;
  for (int event = 0; event < 5000; ++event) specs += "e" + std::to_string(event) + "=main argc\n";
  CHECK(base::lines(resolve(specs).out).size() == 5000);
}

TEST_CASE("an endless file of specs or saved probes is refused within the caps") {
  CHECK_THAT(resolve("", "/dev/zero").err, Contains("larger than the limit"));
  CHECK_THAT(run_capped({built_tool("kprobe"), "load", "-n", "/dev/zero"}).err,
             Contains("larger than the limit"));
}

TEST_CASE("a condition past a limit is refused within the caps") {
  const auto [piece, count, message] = GENERATE(table<std::string, std::size_t, std::string>({
      {"(", 8000, "nests over 64 deep"},
      {"!", 8000, "nests over 64 deep"},
      {"a[", 4000, "nests over 64 deep"},
      {"1+", 50'000, "the limit is 8192"},
  }));
  const Outcome outcome =
      run_capped({built_tool("ktrace"), "script", "--where", repeated(piece, count) + "1"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains(message));
}

}  // namespace
}  // namespace tests
