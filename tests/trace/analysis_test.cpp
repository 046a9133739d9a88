#include "base/file.h"
#include "tests/support/test.h"
#include "tests/trace/recording.h"

namespace tests {
namespace {

constexpr std::uint64_t kMs = 1'000'000;

/// On CPU 0, "app" runs from 10 to 12 ms and blocks. "hog" runs from there, wakes it at 20, and is
/// preempted by it at 23. "app" sleeps at 24, and "hog" at 30.
struct Tasks : Recording {
  Tasks() {
    tracepoint(
        "sched:sched_switch",
        "char prev_comm[16]; int prev_pid; long prev_state; char next_comm[16]; int next_pid",
        R"("")");
    tracepoint("sched:sched_waking", "int pid", R"("")");
    change(10, 0, 0, 5);
    change(12, 5, 2, 6);
    sample(1, {20 * kMs, 6, 0, {5}});
    change(23, 6, 0x100, 5);
    change(24, 5, 1, 6);
    change(30, 6, 1, 0);
  }

  void change(std::uint64_t time, int from, int state, int to) {
    const auto name = [](int tid) { return tid == 5 ? "app" : tid == 6 ? "hog<" : "swapper"; };
    sample(0, {time * kMs, from, 0, {name(from), from, state, name(to), to}});
  }
};

TEST_CASE_METHOD(Tasks, "sched latency has each task's running time and worst wake-up") {
  CHECK(
      squeezed(output({"sched", "latency"})) ==
      Words{
          "Task Tid Runtime Switches Total delay Avg delay Max delay Max delay start Max delay end",
          "app 5 3.000 ms 2 3.000 ms 3.000 ms 3.000 ms 0.020000 0.023000",
          "hog< 6 17.000 ms 2 1.000 ms 1.000 ms 1.000 ms 0.023000 0.024000",
          "Total runtime: 20.000 ms", "Total switches: 4"});
  CHECK_THAT(
      output({"sched", "latency", "-s", "runtime", "--format", "json"}),
      Catch::Matchers::StartsWith(
          R"({"lost":0,"totals":{"runtime":20000000,"switches":4},"tasks":[{"comm":"hog<","tid":6,"runtime":17000000,)"));
}

TEST_CASE_METHOD(Tasks, "a wait across lost events is not measured") {
  lost(2, 21 * kMs);
  CHECK_THAT(output({"sched", "latency"}), !Contains("0.020000") && Contains("lack 2 lost events"));
}

TEST_CASE_METHOD(Tasks, "sched timehist and map show each switch") {
  CHECK(squeezed(output({"sched", "timehist"})).at(4) ==
        "0.024000 [0000] app[5] 11.000 ms 3.000 ms 1.000 ms S");
  CHECK(
      squeezed(output({"sched", "timehist", "--format", "json"})).at(1) ==
      R"({"time":12000000,"cpu":0,"tid":5,"comm":"app","wait":null,"delay":null,"runtime":2000000,"state":"D"})");
  CHECK(squeezed(output({"sched", "map"})) ==
        Words{"*A0 0.010000 secs A0 => app:5", "*B0 0.012000 secs B0 => hog<:6",
              "*A0 0.023000 secs", "*B0 0.024000 secs", "*. 0.030000 secs"});
}

TEST_CASE_METHOD(Tasks, "timechart draws runs, waits, wake-ups, idle states and frequencies") {
  const int idle = tracepoint("power:cpu_idle", "u32 state; u32 cpu_id", R"("")");
  const int frequency = tracepoint("power:cpu_frequency", "u32 state; u32 cpu_id", R"("")");
  sample(frequency, {11 * kMs, 5, 0, {2'400'000, 1}});
  sample(idle, {14 * kMs, 0, 1, {2, 1}});
  sample(idle, {19 * kMs, 0, 1, {-1, 1}});
  output({"timechart", "-o", folder().path("chart.svg")});
  CHECK_THAT(base::read_file(folder().path("chart.svg")),
             Contains("hog&#60;: 11.000 ms from 0.012000") && Contains("blocked: 8.000 ms") &&
                 Contains("waiting for a CPU: 3.000 ms") && Contains("C2: 5.000 ms") &&
                 Contains("2400 MHz") && Contains(R"(class="wake")"));
  CHECK_THAT(output({"timechart", "--format", "json"}),
             Contains(R"("ready":20000000,"start":23000000,"end":24000000,"state":"S","waker":6)"));
}

TEST_CASE("lock contention blames the first caller outside the locking code") {
  Recording recording;
  recording.with_stacks();
  recording.tracepoint("lock:contention_begin", "void * lock_addr; u32 flags", R"("")");
  recording.tracepoint("lock:contention_end", "void * lock_addr; int ret", R"("")");
  recording.kernel({"__mutex_lock.constprop.0", "pipe_write", "_raw_spin_lock", "tick"});
  recording.comm(7, "cat");
  const auto in_pipe = recording.stack({"__mutex_lock.constprop.0", "pipe_write"});
  recording.sample(0, {.time = 1 * kMs, .values = {0xa0, 33}, .stack = in_pipe});
  recording.sample(0, {.time = 2 * kMs, .values = {0xa0, 32}, .stack = in_pipe});
  recording.sample(
      0,
      {.time = 3 * kMs, .values = {0xb0, 1}, .stack = recording.stack({"_raw_spin_lock", "tick"})});
  recording.sample(1, {.time = 4 * kMs, .values = {0xb0}});
  recording.sample(1, {.time = 5 * kMs, .tid = 8, .values = {0xa0}});
  recording.sample(1, {.time = 6 * kMs, .values = {0xa0}});
  recording.sample(0, {.time = 7 * kMs, .values = {0xa0, 33}, .stack = in_pipe});
  recording.sample(1, {.time = 8 * kMs, .values = {0xa0}});
  const Words lines = squeezed(recording.output({"lock", "contention"}));
  CHECK(lines.at(1) == "2 6.000 ms 5.000 ms 3.000 ms mutex pipe_write+0x10");
  CHECK(lines.at(2) == "1 1.000 ms 1.000 ms 1.000 ms spinlock tick+0x10");
  CHECK_THAT(recording.output({"lock", "contention", "-t", "--format", "json"}),
             Contains(R"("type":"mutex","thread":"cat:7")"));
  CHECK_THAT(recording.run({"lock", "report"}).err, Contains("CONFIG_LOCK_STAT"));
}

TEST_CASE("locking code is known by its section, whatever its name") {
  Recording recording;
  recording.with_stacks();
  recording.tracepoint("lock:contention_begin", "void * lock_addr; u32 flags", R"("")");
  recording.tracepoint("lock:contention_end", "void * lock_addr; int ret", R"("")");
  recording.kernel({"rt_read_lock", "do_wait", "__sched_text_start", "ldsem_down_read",
                    "__sched_text_end", "tty_read"});
  const auto [lock, caller] = GENERATE(table<std::string, std::string>(
      {{"rt_read_lock", "do_wait"}, {"ldsem_down_read", "tty_read"}}));
  recording.sample(0, {.time = 1, .values = {0xa0, 0}, .stack = recording.stack({lock, caller})});
  recording.sample(1, {.time = 2, .values = {0xa0}});
  CHECK_THAT(recording.output({"lock", "contention"}), Contains(caller + "+0x10"));
}

TEST_CASE("lock report and info read lockdep's events") {
  Recording recording;
  for (const char* name : {"lock:lock_acquire", "lock:lock_contended", "lock:lock_acquired"}) {
    recording.tracepoint(name, "__data_loc char[] name; void * lockdep_addr", R"("")");
  }
  recording.comm(7, "cat");
  std::uint64_t time = 0;
  for (const int event : {0, 2, 0, 1, 2})
    recording.sample(event, {.time = time += 2 * kMs, .values = {"&rq->lock", 0xa0}});
  CHECK(squeezed(recording.output({"lock", "report"})).at(1) ==
        "&rq->lock 2 1 2.000 ms 2.000 ms 2.000 ms 2.000 ms");
  CHECK(squeezed(recording.output({"lock", "info"})) ==
        Words{"Tid Command", "7 cat", "Address Name", "0xa0 &rq->lock"});
  CHECK(recording.output({"lock", "info", "--format", "json"}) ==
        R"({"lost":0,"totals":{},"threads":[{"tid":7,"comm":"cat"}],)"
        R"("locks":[{"address":"0xa0","name":"&rq->lock"}]})"
        "\n");
}

TEST_CASE("kmem stat finds waste, frees on another CPU, and a leak") {
  Recording recording;
  recording.tracepoint("kmem:kmalloc",
                       "unsigned long call_site; void * ptr; u64 bytes_req; u64 bytes_alloc",
                       R"("")");
  recording.tracepoint("kmem:kfree", "void * ptr", R"("")");
  recording.kernel({"tidy", "leaky"});
  const auto from = [&](const char* name) { return static_cast<std::int64_t>(recording.at(name)); };
  recording.sample(0, {1, 7, 0, {from("tidy"), 0x1000, 96, 128}});
  recording.sample(1, {2, 7, 1, {0x1000}});
  recording.sample(0, {3, 7, 0, {from("tidy"), 0x1000, 96, 128}});
  recording.sample(1, {4, 7, 0, {0x1000}});
  recording.sample(0, {5, 7, 0, {from("leaky"), 0x2000, 64, 64}});
  recording.sample(1, {6, 7, 0, {0x9000}});
  const Words lines = squeezed(recording.output({"kmem", "stat", "--caller"}));
  CHECK(lines.at(1) == "tidy+0x10 256 192 2 1 25.00%");
  CHECK_THAT(lines, Catch::Matchers::VectorContains<std::string>("Bytes never freed: 64"));
  CHECK(squeezed(recording.output({"kmem", "stat", "--live"})).at(1) ==
        "leaky+0x10 64 64 1 0 0.00%");
  CHECK_THAT(recording.output({"kmem", "stat", "--alloc", "--live", "--format", "json"}),
             Contains(R"("addresses":[{"address":"0x2000",)"));
  const Words both = squeezed(recording.output({"kmem", "stat", "--caller", "--alloc"}));
  CHECK_THAT(both, Catch::Matchers::VectorContains<std::string>("tidy+0x10 256 192 2 1 25.00%"));
  CHECK_THAT(both, Catch::Matchers::VectorContains<std::string>("0x1000 256 192 2 1 25.00%"));
}

TEST_CASE("an analysis without its events names the command that records them") {
  Recording recording;
  recording.counter();
  recording.sample(0, {});
  const Words command = GENERATE(Words{"sched", "latency"}, Words{"lock", "contention"},
                                 Words{"kmem", "stat"}, Words{"timechart"});
  const Outcome outcome = recording.run(command);
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains("'ktrace " + command[0] + " record'"));
}

}  // namespace
}  // namespace tests
