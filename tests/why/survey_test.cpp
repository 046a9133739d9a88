// What can be said of a call from its callees' returns alone, on each architecture.
#include <cerrno>
#include <set>

#include "tests/support/fixtures.h"
#include "tests/support/test.h"
#include "why/lines.h"
#include "why/probe_point.h"
#include "why/verdict.h"

namespace tests {
namespace {

using Lines = std::set<std::string>;
/// A callee and its result, in the order of their returns. No other was called, but `release` is
/// not watched.
using Returns = std::vector<std::pair<std::string, std::int64_t>>;

Lines possible_lines(const std::string& program, const std::string& name, const Returns& returns,
                     int error) {
  probe::Targets targets({.binary = fixture(program), .is_offline = true});
  probe::Warnings warnings;
  why::Functions functions(targets, warnings);
  probe::Target& target = targets.chosen();
  why::FollowedFunction& function =
      functions.require(target, target.symbols().address_of(name).value());
  std::vector<why::Node>& nodes = function.code.nodes;
  for (why::Node& node : nodes)
    node.is_watched = node.flow == arch::Flow::call && node.callee_name != "release";
  why::Evidence evidence;
  for (const auto& [callee, result] : returns) {
    const auto call = std::ranges::find(nodes, callee, &why::Node::callee_name);
    REQUIRE(call != nodes.end());
    evidence.clues.push_back(
        {static_cast<why::Place>(call - nodes.begin()), static_cast<std::uint64_t>(result), true});
  }
  const why::Failure failure = function.result.read(-error);
  Lines lines;
  const why::Verdicts verdicts = judge(function.code, evidence, {failure});
  CHECK_FALSE(verdicts.is_cut);
  for (const why::Verdict& verdict : verdicts.all) {
    for (const why::Line& line :
         function.lines->of_decision(function, verdict.step.place, failure.name))
      lines.insert(line.text);
  }
  return lines;
}

TEST_CASE("the callees that have returned rule out most lines") {
  const std::string program = GENERATE("stages-x86_64", "stages-arm64");
  const auto [returns, error, lines] = GENERATE(table<Returns, int, Lines>({
      {{}, EINVAL, {"if (request->flags & 4) return -EINVAL;"}},
      {{{"reserve", -EINVAL}}, EINVAL, {"int error = reserve(request->size);"}},
      {{{"reserve", 0}, {"conflicts", 1}}, EBUSY, {"if (conflicts(request)) goto out;"}},
      {{{"reserve", 0}, {"conflicts", 0}}, EINVAL, {"if (request->size > limit) goto out;"}},
      {{{"reserve", 0}, {"conflicts", 0}}, EBUSY, {}},
  }));
  CAPTURE(program, returns, error);
  CHECK(possible_lines(program, "admit", returns, error) == lines);
}

TEST_CASE("a loop that steps a pointer through the frame has an end") {
  CHECK(possible_lines("failing", "fills", {}, E2BIG) ==
        Lines{"if (size > 100) return -E2BIG;  // overfills"});
}

TEST_CASE("a breakpoint that fires twice for one execution counts once") {
  const auto [program, is_breakpoint, kept] = GENERATE(table<std::string, bool, std::size_t>(
      {{"stages-arm64", true, 4}, {"stages-arm64", false, 5}, {"stages-x86_64", true, 5}}));
  probe::Targets targets({.binary = fixture(program), .is_offline = true});
  probe::Warnings warnings;
  why::Functions functions(targets, warnings);
  probe::Target& target = targets.chosen();
  const why::ProbePoint point{
      .function = &functions.require(target, target.symbols().address_of("reserve").value()),
      .is_breakpoint = is_breakpoint};
  std::vector<why::Hit> hits = {{.point = &point, .stack = 900, .value = 1},
                                {.point = &point, .stack = 900, .value = 1},
                                {.point = &point, .stack = 900, .value = 2},
                                {.point = &point, .stack = 800, .value = 2},
                                {.stack = 800, .value = 2}};
  drop_repeats(hits);
  CHECK(hits.size() == kept);
}

}  // namespace
}  // namespace tests
