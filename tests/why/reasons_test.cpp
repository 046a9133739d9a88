// The whole of `why` but the kernel, on the functions of fixtures/failing.c as they really run.
#include <cerrno>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/fixtures.h"
#include "tests/support/test.h"
#include "tests/why/stepper.h"
#include "why/entered_calls.h"
#include "why/explain.h"
#include "why/inquiry.h"

namespace tests {
namespace {

using Reason = why::Verdict::Reason;

struct Answer {
  std::int64_t result = 0;
  why::Explanation explanation;
};

/// `callee_result` stands for a probe on the return of the first callee, as a descent has one.
Answer ask(const why::Question& question, long argument, const std::string& doubt = {},
           std::optional<std::int64_t> callee_result = {}) {
  probe::Targets targets({.binary = fixture("failing"), .is_offline = true});
  why::Inquiry inquiry(question, targets);
  why::Trail trail{
      step_through({fixture("failing"), question.function, std::to_string(argument)}, inquiry),
      doubt};
  REQUIRE(trail.hits.size() >= 2);
  const why::Hit exit = trail.hits.back();
  trail.hits.pop_back();
  REQUIRE(exit.point == nullptr);
  why::FollowedFunction& root = *inquiry.roots().front();
  const why::Failure failure = inquiry.criterion().failure(root.result, exit.value).value();
  why::EnteredCalls calls(trail, root, inquiry.closed(),
                          [&](std::uint64_t address) { return root.target->describe(address); });
  if (callee_result) {
    const auto& events = calls.root().events;
    const auto first = std::ranges::find_if(events, [](const auto& each) { return each.callee; });
    REQUIRE(first != events.end());
    first->callee->result = *callee_result;
  }
  return {failure.value, explain(calls, find_leads(calls, calls.root(), failure, why::Reach::asked),
                                 why::Reach::asked)};
}

/// The comment at the end of the line.
std::string mark_of(const why::Line& line) {
  const std::string source = base::read_file(fixture_source("failing.c"));
  const std::string_view text = base::lines(source).at(line.number - 1);
  const std::size_t comment = text.find("// ");
  return std::string(comment == std::string_view::npos ? text : text.substr(comment + 3));
}

TEST_CASE("each way of failing gets its reason and its line") {
  const auto [function, argument, error, reason, mark, callee] =
      GENERATE(table<std::string, long, int, Reason, std::string, std::string>({
          {"checks", -1, EINVAL, Reason::condition, "negative", ""},
          {"checks", 101, EINVAL, Reason::condition, "too large", ""},
          {"cleans_up", 7, EBUSY, Reason::condition, "unlucky", ""},
          {"serializes", 101, EFBIG, Reason::condition, "after a new instruction", ""},
          {"copies", 3, EFAULT, Reason::condition, "odd piece", ""},
          {"presumes", 0, ENODATA, Reason::condition, "nothing found", ""},
          {"hides_address", 9, EINVAL, Reason::condition, "filled in", ""},
          {"reports", 102, EOVERFLOW, Reason::condition, "no room", ""},
          {"presets", 2, ENOMEM, Reason::condition, "not allowed", ""},
          {"creates", 5, EEXIST, Reason::condition, "found", ""},
          {"lets_pass", 102, ENOTDIR, Reason::condition, "no folder", ""},
          {"fills_in", 1, EAGAIN, Reason::condition, "would block", ""},
          {"clamps", 3, ENXIO, Reason::condition, "no data", ""},
          {"completes_all", 3, EIO, Reason::condition, "cut short", ""},
          {"passes_on", 101, EINVAL, Reason::callee, "call", "checks"},
          {"dispatches", 101, EINVAL, Reason::callee, "pointer", "checks"},
          {"asks", 0, ENOSPC, Reason::stored, "store", "report"},
          {"reads", 0, EFAULT, Reason::fault, "access", ""},
          {"looks_up", 2, ENOENT, Reason::computed, "table", ""},
          {"refuses", 0, ENOSYS, Reason::always, "never works", ""},
          {"echoes", -EIO, EIO, Reason::argument, "given", ""},
      }));
  CAPTURE(function, argument);
  const auto [result, explanation] = ask({.function = function}, argument);
  CHECK(result == -error);
  INFO(explanation.doubt);
  REQUIRE(explanation.decided_at);
  CHECK(explanation.reason == reason);
  CHECK(mark_of(*explanation.decided_at) == mark);
  CHECK(explanation.callee == callee);
  CHECK(explanation.is_indirect == (function == "dispatches"));
  CHECK_FALSE(explanation.is_search_cut);
}

TEST_CASE("a callee is looked into by depth, or by name if it is called through a pointer") {
  const why::Question question = GENERATE(why::Question{.function = "passes_on", .depth = 1},
                                          why::Question{"dispatches", {"checks"}});
  const why::Explanation explanation = ask(question, 101).explanation;
  REQUIRE(explanation.decided_at);
  CHECK(mark_of(*explanation.decided_at) == "too large");
  CHECK(explanation.decided_at->function == "checks");
  CHECK(explanation.path.back().depth == 1);
}

TEST_CASE("without all of its hits, a call gets candidates and no line") {
  const why::Explanation explanation = ask({.function = "checks"}, 101, "lost").explanation;
  CHECK_FALSE(explanation.decided_at);
  std::vector<std::string> marks;
  for (const why::Line& line : explanation.candidates) marks.push_back(mark_of(line));
  CHECK(marks == std::vector<std::string>{"negative", "too large"});
}

TEST_CASE("branches without probes that do not matter leave no doubt") {
  const why::Explanation explanation = ask({.function = "wanders"}, 3).explanation;
  CHECK_FALSE(explanation.is_search_cut);
  REQUIRE(explanation.decided_at);
  CHECK(mark_of(*explanation.decided_at) == "after many ways");
}

TEST_CASE("a line that only tests or forwards an errno has not decided") {
  const why::Explanation loaded = ask({.function = "completes"}, 1).explanation;
  CHECK_FALSE(loaded.decided_at);
  CHECK_THAT(loaded.doubt, Contains("read it from memory"));

  const why::Explanation forwarded =
      ask({.function = "compares", .into = {"checks"}}, 101).explanation;
  REQUIRE(forwarded.decided_at);
  CHECK(mark_of(*forwarded.decided_at) == "too large");
  CHECK(forwarded.chain == std::vector<std::string>{"compares", "checks"});
}

TEST_CASE("a constant that stands for a callee's errno is that callee's") {
  const std::string function = GENERATE("knows", "retries");
  CAPTURE(function);
  const why::Explanation shallow = ask({.function = function}, 102).explanation;
  CHECK(shallow.reason == Reason::callee);
  CHECK(shallow.callee == "limits");

  const why::Explanation deep = ask({.function = function, .into = {"limits"}}, 102).explanation;
  REQUIRE(deep.decided_at);
  CHECK(mark_of(*deep.decided_at) == "past the limit");
}

TEST_CASE("a condition that could only have replaced the error is no certain answer") {
  const why::Explanation explanation = ask({.function = "amends"}, 102).explanation;
  CHECK_FALSE(explanation.decided_at);
  CHECK_THAT(explanation.doubt, Contains("its text does not choose it"));
}

TEST_CASE("a helper that always fails leaves the decision to the branch that called it") {
  const auto mark_for = [](const std::string& function, long argument) {
    const why::Explanation explanation =
        ask({.function = function, .depth = 1}, argument).explanation;
    return explanation.decided_at ? mark_of(*explanation.decided_at) : explanation.doubt;
  };
  CHECK(mark_for("uses_helper", -1) == "helper for negative");
  CHECK(mark_for("uses_helper", 101) == "helper for large");
  CHECK(mark_for("wraps_helper", 0) == "never works");
}

TEST_CASE("an errno that is converted into another is followed to where it was made") {
  const auto [result, deep] = ask({.function = "converts", .into = {"checks"}}, 101);
  CHECK(result == -ENODEV);
  REQUIRE((deep.decided_at && deep.converted_at));
  CHECK(mark_of(*deep.decided_at) == "too large");
  CHECK(mark_of(*deep.converted_at) == "conversion");
  CHECK(deep.made_as.value == -EINVAL);

  const why::Explanation shallow = ask({.function = "converts"}, 101).explanation;
  REQUIRE(shallow.decided_at);
  CHECK(mark_of(*shallow.decided_at) == "conversion");
}

TEST_CASE("a test for any error converts it too, but a test of some negative number does not") {
  const why::Explanation renamed =
      ask({.function = "renames", .into = {"checks"}}, 101, {}, -EINVAL).explanation;
  REQUIRE((renamed.decided_at && renamed.converted_at));
  CHECK(mark_of(*renamed.decided_at) == "too large");
  CHECK(mark_of(*renamed.converted_at) == "any error");

  const why::Explanation ordered =
      ask({.function = "orders", .into = {"difference"}}, 100 - EINVAL, {}, -EINVAL).explanation;
  REQUIRE(ordered.decided_at);
  CHECK(mark_of(*ordered.decided_at) == "before the start");
  CHECK_FALSE(ordered.converted_at);
}

TEST_CASE("a test for any error is followed into its callee past an exception for one") {
  const why::Explanation explanation =
      ask({.function = "restates", .into = {"checks"}}, 101, {}, -EINVAL).explanation;
  REQUIRE(explanation.decided_at);
  CHECK(mark_of(*explanation.decided_at) == "too large");
  CHECK_FALSE(explanation.converted_at);
}

TEST_CASE("an inlined function whose source is missing still gets its own line") {
  const why::Explanation explanation = ask({.function = "delegates"}, 7).explanation;
  REQUIRE(explanation.decided_at);
  CHECK(explanation.decided_at->function == "from_header");
  CHECK(explanation.decided_at->number == 2);
}

TEST_CASE("the clause that was true is named, with its variables") {
  using Names = std::vector<std::string>;
  const auto [argument, clause, variables] = GENERATE(table<long, std::string, Names>({
      {1, "limits->low > size", {"limits->low", "size"}},
      {50, "is_odd(size + 1)", {"size"}},
      {901, "size > limits->high", {"size", "limits->high"}},
  }));
  const why::Explanation explanation = ask({.function = "weighs"}, argument).explanation;
  REQUIRE(explanation.clause);
  CHECK(explanation.clause->text == clause);
  CHECK(explanation.clause->own_variables == variables);
  CHECK(explanation.decided_at->text.substr(explanation.clause->offset, clause.size()) == clause);
}

TEST_CASE("any result can be the failure") {
  const auto [result, explanation] = ask({.function = "fits", .returns = "false"}, 101);
  CHECK(result == 0);
  REQUIRE(explanation.decided_at);
  CHECK(mark_of(*explanation.decided_at) == "does not fit");
}

TEST_CASE("what why cannot follow is refused") {
  const auto refusal = [](const std::string& program, const why::Question& question) {
    probe::Targets targets({.binary = fixture(program), .is_offline = true});
    return error_of([&] { return why::Inquiry(question, targets).root().name(); });
  };
  CHECK_THAT(refusal("failing", {.function = "checks", .max_probes = 2}), Contains("budget is 2"));
  CHECK_THAT(refusal("failing", {.function = "checks:2"}), Contains("just the name"));
  CHECK_THAT(refusal("failing", {.function = "fits"}), Contains("--returns false"));
  CHECK_THAT(refusal("failing", {.function = "fits", .returns = "no"}), Contains("is not a value"));
  CHECK_THAT(refusal("ledger", {.function = "main.main"}), Contains("Go's errors"));
}

}  // namespace
}  // namespace tests
