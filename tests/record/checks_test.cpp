// What a capture finds out about hits that it cannot see.
#include "trace/record/checks.h"

#include <sys/mman.h>

#include "base/output_file.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"
#include "trace/data/encode.h"
#include "trace/record/plan.h"
#include "trace/record/ring_tally.h"
#include "trace/record/synthesize.h"
#include "trace/record/task_watch.h"

namespace trace::record {
namespace {

using tests::Contains;
using Names = std::set<std::string>;

std::string stamped(std::uint32_t type, std::uint64_t time, unsigned misc, const auto&... values) {
  std::string body;
  data::append(body, values...);
  return encode_stamped(type, std::move(body), misc, {.time = time});
}

std::string exec_record(pid_t thread, std::uint64_t time, std::array<char, 8> comm) {
  return stamped(PERF_RECORD_COMM, time, PERF_RECORD_MISC_COMM_EXEC, thread, thread, comm);
}

std::string vdso_record(pid_t thread, std::uint64_t time, std::uint64_t start) {
  const std::array<std::uint64_t, 5> length_to_inode{4096};
  return stamped(PERF_RECORD_MMAP2, time, 0, thread, thread, start, length_to_inode, PROT_EXEC,
                 MAP_PRIVATE, std::array<char, 8>{"[vdso]"});
}

std::string exit_record(pid_t thread, std::uint64_t time) {
  return stamped(PERF_RECORD_EXIT, time, 0, thread, 1, thread, 1, time);
}

TaskWatch watch_rounds(const std::vector<std::string>& rounds) {
  perf_event_attr tracker{.sample_type = kSampleIdentity};
  tracker.sample_id_all = 1;
  TaskWatch watch(tracker);
  for (const std::string& round : rounds) {
    watch.see(round);
    watch.end_round();
  }
  watch.end_round();
  return watch;
}

constexpr std::uint64_t kHighAddress = 0x7fff00000000;

TEST_CASE("an exit between an exec and its first map is a privileged exec") {
  CHECK(watch_rounds({exec_record(7, 10, {"sh"}) + vdso_record(7, 11, kHighAddress),
                      exec_record(7, 20, {"sudo"}) + exit_record(7, 21)})
            .privileged() == Names{"sudo"});
}

TEST_CASE("a map that comes a round after the exit, from another CPU, still counts") {
  CHECK(watch_rounds(
            {exec_record(7, 10, {"true"}) + exit_record(7, 12), vdso_record(7, 11, kHighAddress)})
            .privileged()
            .empty());
}

TEST_CASE("the exit of a first thread that another's exec replaces is not a privileged exec") {
  CHECK(watch_rounds({exit_record(7, 9) + exec_record(7, 10, {"true"}), "",
                      vdso_record(7, 11, kHighAddress) + exit_record(7, 12)})
            .privileged()
            .empty());
}

TEST_CASE("a program whose vDSO lies below 4 GB is a 32-bit one") {
  CHECK(watch_rounds({exec_record(7, 10, {"old"}) + vdso_record(7, 11, 0xf7f00000) +
                      exec_record(8, 10, {"new"}) + vdso_record(8, 11, kHighAddress)})
            .compat() == Names{"old"});
}

TEST_CASE("samples that the CPU drops are counted apart from those that a ring loses") {
  RingTally tally;
  tally.add(stamped(PERF_RECORD_LOST, 1, 0, std::uint64_t{99}, std::uint64_t{5}) +
            stamped(PERF_RECORD_LOST_SAMPLES, 2, 0, std::uint64_t{3}) +
            stamped(PERF_RECORD_THROTTLE, 3, 0, std::array<std::uint64_t, 3>{}));
  CHECK(tally.lost == 5);
  CHECK(tally.dropped_by_cpu == 3);
  CHECK(tally.throttles == 1);
}

TEST_CASE("only the switches that bear on the events are checked") {
  tests::Scratch root;
  root.write("proc/sys/kernel/ftrace_enabled", "0\n");
  root.write("proc/sys/kernel/sched_schedstats", "0\n");
  root.write("sys/kernel/livepatch/fix/enabled", "1\n");
  EventKinds kinds;
  kinds.add(EventKind::tracepoint, "sched:sched_stat_runtime");
  CHECK(check_switches(kinds, root.path()).warnings.empty());

  kinds.add(EventKind::kprobe, "probe:vfs_read");
  const Checks checks = check_switches(kinds, root.path());
  REQUIRE(checks.warnings.size() == 1);
  CHECK_THAT(checks.warnings[0].hint, Contains("kernel.ftrace_enabled=1"));
  CHECK_THAT(checks.summary(), Contains("kprobes may be switched off") &&
                                   Contains("live patch fix") && !Contains("checked that"));
}

TEST_CASE("of two that would begin one file by appending, the second is refused") {
  const tests::Scratch folder;
  base::OutputFile first(folder.path("file"));
  base::OutputFile second(folder.path("file"));
  CHECK_FALSE(first.claim_previous());
  CHECK_FALSE(second.claim_previous());
  first.publish(false);
  CHECK_THROWS_WITH(second.publish(false), Contains("another process is writing"));
}

}  // namespace
}  // namespace trace::record
