// `ktrace hist` and `ktrace latency`.
#include "tests/kernel/live.h"

namespace tests {
namespace {

constexpr const char* kWeigh = "weigh item->tag item->weight";
constexpr std::int64_t kMillisecond = 1'000'000;

LIVE_CASE("hist sums signed values, and junk after a string makes no row", "[live]") {
  const Outcome outcome =
      must(in_app({"hist", kWeigh, "--by=tag", "--sum=weight", "--log2=weight", "--format=json"},
                  {"weigh", "same", "-9", "0", "3"}));
  CHECK(Json::parse(outcome.out) == Json::parse(R"(
      {"key": {"tag": "same"}, "count": 3, "sum": -6, "buckets": [
         {"from": -15, "to": -8, "count": 1}, {"from": 0, "to": 0, "count": 1},
         {"from": 2, "to": 3, "count": 1}]})"));
  CHECK_THAT(must(in_app({"hist", kWeigh, "--linear=weight", "--step=10"}, {"count", "15"})).out,
             Contains("0 .. 9        10 |" + std::string(40, '#')) &&
                 Contains("10 .. 19         5 |" + std::string(20, '#') + ' '));
}

LIVE_CASE("hist keeps 10,000 rows, and counts what a full table cannot", "[live]") {
  const Words hist = {"ktrace", "hist", "syscalls:sys_enter_lseek", "--by", "offset"};
  CHECK(base::lines(must(joined(hist, {"--", "seek", "10000"})).out).size() == 1 + 10000);
  const Outcome outcome = must(joined(hist, {"--max-rows=10", "--", "seek", "100"}));
  CHECK_THAT(outcome.out, Contains("overflow: 90 events"));
  CHECK_THAT(outcome.err, Contains("--max-rows"));
}

LIVE_CASE("hist counts by command, CPU and stack, afresh in each interval", "[live]") {
  const Tmpfs hidden = hide_debuginfo();
  Background hist({"ktrace", "hist", "null_lseek orig", "--where", "orig == 0", "--by",
                   "comm,cpu,stack", "--interval", "100ms", "--format=json"});
  hist.await_message("counting");
  must({"seek", "-c", "1", "1"});
  await([&] { return !hist.out().empty(); }, "the first table");
  must({"seek", "-c", "2", "1"});
  const std::vector<Json> rows = json_lines(hist.finish(SIGINT).out);
  CHECK(column(rows, "/key/cpu") == Json{1, 2});
  CHECK(column(rows, "/key/comm") == Json{"seek", "seek"});
  CHECK(rows.at(0).at("interval") < rows.at(1).at("interval"));
  CHECK_THAT(rows.at(0).at("key").at("stack").dump(), Contains(kSystemCallFrame));
}

LIVE_CASE("latency matches known sleeps, and names the slowest", "[live]") {
  const Tmpfs hidden = hide_debuginfo();
  const Json result =
      Json::parse(must({"ktrace", "latency", "hrtimer_nanosleep rqtp", "--format=json",
                        "--slowest=2", "--", "sleepers", "1", "20", "1500", "20", "20", "700"})
                      .out);
  CHECK(result.at("count") == 5);
  CHECK(result.at("missed") == 0);
  CHECK(result.at("p50") >= 20 * kMillisecond);
  CHECK(result.at("p50") < 700 * kMillisecond);
  CHECK(result.at("max") >= 1500 * kMillisecond);
  CHECK(result.at("max") < 2 * 1500 * kMillisecond);
  CHECK(result.at("p99") == result.at("max"));
  CHECK(column(result.at("slowest"), "/fields/rqtp") ==
        Json{1500 * kMillisecond, 700 * kMillisecond});
}

LIVE_CASE("latency takes a system call by its name", "[live][calls]") {
  CHECK_THAT(must({"ktrace", "latency", "lseek", "--", "seek", "7"}).out,
             Contains("count 7, missed 0") && Contains("offset="));
}

KERNEL_CASE("a Rust method does not hide the system call of its name", "[live][calls]") {
  const Outcome outcome = must({"ktrace", "hist", "write count", "--by", "count", "--", "dd",
                                "if=/dev/zero", "of=/dev/null", "bs=77", "count=3"});
  CHECK_THAT(outcome.out, Contains("3  77\n"));
  CHECK_THAT(outcome.err, !Contains("warning"));
}

LIVE_CASE("latency sees hundreds of callers that sleep at once", "[live]") {
  CHECK_THAT(must({"ktrace", "latency", "do_nanosleep", "--", "sleepers", "300", "2000"}).out,
             Contains("count 300, missed 0") && Contains("mode=HRTIMER_MODE_REL"));
}

LIVE_CASE("latency goes from one event to another, across threads", "[live]") {
  // A timer expires in an interrupt, whatever task is running then.
  const std::string start =
      first_symbol({"hrtimer_start_range_ns_user", "hrtimer_start_range_ns"}) + " timer tim";
  const Json result =
      Json::parse(must({"ktrace", "latency", "--from", start, "--to", "timer:hrtimer_expire_entry",
                        "--key", "timer=hrtimer", "--where", "tim == 300000000", "--format=json",
                        "--", "sleepers", "3", "300"})
                      .out);
  CHECK(result.at("count") == 3);
  CHECK(result.at("min") >= 300 * kMillisecond);
  CHECK(column(result.at("slowest"), "/comm") == Json{"sleepers", "sleepers", "sleepers"});
}

}  // namespace
}  // namespace tests
