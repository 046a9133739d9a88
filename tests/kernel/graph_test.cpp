// `ktrace graph` and --under, on workloads whose calls, results and sleeps are known.
#include <cerrno>

#include "tests/kernel/live.h"

namespace tests {
namespace {

constexpr std::uint64_t kSleep = 300'000'000;

Words on_nested(const Words& arguments, const std::string& job) {
  return joined(joined({"ktrace"}, arguments), {"-x", "nested", "--", "nested", job});
}

/// "serve(check tick store(rest))"
std::string shape_of(const Json& call) {
  std::string text = call.at("function");
  const char* before = "(";
  for (const Json& callee : call.at("calls")) text += std::exchange(before, " ") + shape_of(callee);
  return call.at("calls").empty() ? text : text + ')';
}

KERNEL_CASE("graph shows a program's calls with their values and times", "[graph]") {
  const std::vector<Json> calls = json_lines(
      must(on_nested({"graph", "serve", "--format=json", "-o", "calls.data"}, "serve")).out);
  REQUIRE(calls.size() == 2);
  CHECK(shape_of(calls[0]) == "serve(check tick tick tick tick tick store(rest))");
  CHECK(shape_of(calls[1]) == "serve(check)");
  CHECK(column(calls, "/args/request") == Json{1, -1});
  CHECK(column(calls, "/retval") == Json{9, -EINVAL});
  const Json& callees = calls[0].at("calls");
  CHECK(callees.at(4).at("args") == Json{{"number", 3}});
  CHECK(callees.at(4).at("retval") == 6);
  const Json& rest = callees.back().at("calls").at(0);
  CHECK(rest.at("duration") >= kSleep);
  CHECK(rest.at("duration") <= calls[0].at("duration"));

  const std::string folded = must({"ktrace", "export", "-i", "calls.data", "--to=folded"}).out;
  CHECK_THAT(folded, Contains("nested;serve;store;rest " + rest.at("duration").dump() + '\n'));
  const Json trace =
      Json::parse(must({"ktrace", "export", "-i", "calls.data", "--to=perfetto"}).out);
  const auto is_slice = [](const Json& event) { return event.at("ph") == "X"; };
  CHECK(std::ranges::count_if(trace.at("traceEvents"), is_slice) == 11);
}

KERNEL_CASE("graph picks calls, folds repeats and shows what has not returned", "[graph]") {
  const auto shapes = [](const Words& flags) {
    Words found;
    for (const Json& call : json_lines(
             must(on_nested(joined({"graph", "serve", "--format=json"}, flags), "serve")).out))
      found.push_back(shape_of(call));
    return found;
  };
  CHECK(shapes({"--failed"}) == Words{"serve(check)"});
  CHECK(shapes({"--slower=250ms", "--depth=1"}) == Words{"serve(store)"});
  CHECK(shapes({"--where", "request < 0", "--depth=0"}) == Words{"serve"});

  Background tracer(on_nested({"graph", "serve", "-d", "3s"}, "hang"));
  CHECK_THAT(tracer.finish().out, Contains("tick(number=...) = ...  x5") &&
                                      Contains("rest(milliseconds=600000)  has not returned"));
}

KERNEL_CASE("graph finds where a system call sleeps", "[graph]") {
  const std::vector<Json> calls =
      json_lines(must({"ktrace", "graph", "hrtimer_nanosleep", "--depth=1", "--slower=250ms",
                       "--format=json", "--", "nested", "sleep"})
                     .out);
  REQUIRE(calls.size() == 1);
  CHECK(shape_of(calls[0]) == "hrtimer_nanosleep(do_nanosleep)");
  CHECK(calls[0].at("calls").at(0).at("retval") == 0);
}

KERNEL_CASE("--under counts only the hits inside a function", "[graph]") {
  const auto count = [](const Words& command) {
    const std::vector<Json> rows = json_lines(must(command).out);
    return rows.empty() ? Json(0) : rows[0].at("count");
  };
  CHECK(count(on_nested({"hist", "tick", "--format=json"}, "serve")) == 6);
  CHECK(count(on_nested({"hist", "tick", "--under=serve", "--format=json"}, "serve")) == 5);
  // The timer that ends the sleep is started inside, and expires in an interrupt.
  const auto in_sleep = [&](const char* event) {
    return count({"ktrace", "hist", event, "--under=hrtimer_nanosleep", "--format=json", "--",
                  "nested", "sleep"});
  };
  CHECK(in_sleep("do_nanosleep") == 1);
  CHECK(in_sleep("timer:hrtimer_expire_entry") == 0);
}

}  // namespace
}  // namespace tests
