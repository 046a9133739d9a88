// What `ktrace record` takes: events, targets and sampling.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "base/file.h"
#include "tests/kernel/recorded.h"

namespace tests {
namespace {

constexpr const char* kArmed = "recording until";

std::set<std::int32_t> distinct(const Recorded& recorded, std::int32_t trace::data::Stamp::*part) {
  std::set<std::int32_t> values;
  for (const trace::data::Stamp& stamp : recorded.stamps) values.insert(stamp.*part);
  return values;
}

/// Takes a CPU offline for as long as it lives.
class OfflineCpu {
 public:
  explicit OfflineCpu(int cpu) : path_(fmt::format("/sys/devices/system/cpu/cpu{}/online", cpu)) {
    poke(path_, "0");
  }
  ~OfflineCpu() { poke(path_, "1"); }

 private:
  std::string path_;
};

KERNEL_CASE("a command and its children are recorded, and its status is returned", "[record]") {
  const Outcome outcome =
      run(record_seeks({"--", "sh", "-c", "seek -f -2 3; seek -t 1 -f 1 2; exit 7"}));
  CHECK(outcome.status == 7);
  CHECK_THAT(outcome.err, Contains("recorded 5 samples in perf.data") && Contains("lost 0"));
  CHECK(Recorded().offsets == sequence(-2, 5));
  CHECK(offsets_by_perf("perf.data") == sequence(-2, 5));

  must(record_seeks({"--no-inherit", "sh", "-c", "seek 3; exec seek -f 10 2"}));
  CHECK(Recorded().offsets == sequence(10, 2));
  CHECK(Recorded("perf.data.old").offsets == sequence(-2, 5));
  CHECK(std::filesystem::status("perf.data").permissions() == std::filesystem::perms(0600));
}

KERNEL_CASE("perf reads a probe's values, names and stacks from our file", "[record]") {
  const Probes probes = Probes::define({kRawSeekProbe});
  must({"ktrace", "record", "-g", "-e", "test:*", "seek", "-f", "-1", "3"});
  const std::string text = must({"perf", "script"}).out;
  CHECK(values_of("offset", text) == Words{"-1", "0", "1"});
  CHECK(text.starts_with("seek "));
  CHECK_THAT(text, Contains(kSystemCallFrame) && Contains("lseek") && Contains("/workloads/seek)"));
}

KERNEL_CASE("each filter goes with the events before it", "[record]") {
  const std::string duplicate = kIsArm64 ? "syscalls:sys_enter_dup3" : "syscalls:sys_enter_dup2";
  must({"ktrace", "record", "-e", kSeek, "--filter", "offset > 2", "--filter", "offset < 6", "-e",
        "syscalls:sys_exit_lsee?, " + duplicate, "seek", "10"});
  const Recorded recorded;
  CHECK(recorded.offsets == sequence(3, 3));
  CHECK(recorded.samples.at("syscalls:sys_exit_lseek") == 10);
  CHECK(recorded.samples.at(duplicate) == 1);
}

KERNEL_CASE("-p takes a running process's threads, -t one of them, and no others", "[record]") {
  Background traced({"seek", "-t", "3", "-w", "go", "50"});
  await_file("go.ready");
  const std::string thread =
      std::next(std::filesystem::directory_iterator("/proc/" + traced.pid() + "/task"))
          ->path()
          .filename();
  Background by_process(record_seeks({"-p", traced.pid()}));
  Background by_thread(record_seeks({"-t", thread, "-o", "thread.data"}));
  by_process.await_message(kArmed);
  by_thread.await_message(kArmed);
  must({"seek", "7"});
  touch("go");
  CHECK(by_process.finish().status == 0);
  CHECK(by_thread.finish().status == 0);
  const Recorded recorded;
  CHECK(recorded.offsets.size() == 150);
  CHECK(distinct(recorded, &trace::data::Stamp::pid) == std::set{std::stoi(traced.pid())});
  CHECK(Recorded("thread.data").offsets == sequence(0, 50));
  // The process has ended, so its name and its symbols come from what was synthesized.
  CHECK_THAT(must({"perf", "script", "-F", "comm,ip,sym"}).out,
             Contains(" seek ") && Contains("lseek"));
}

KERNEL_CASE("with no target the whole system is recorded, and -C and -G narrow it", "[record]") {
  const std::string group = "/sys/fs/cgroup/recorded";
  ::mkdir(group.c_str(), 0755);
  Background all(record_seeks({}));
  Background on_cpu(record_seeks({"-C", "1", "-o", "cpu.data"}));
  Background in_group(record_seeks({"-G", "recorded", "-o", "group.data"}));
  for (const Background* recorder : {&all, &on_cpu, &in_group}) recorder->await_message(kArmed);
  must({"seek", "-c", "0", "5"});
  must({"seek", "-c", "1", "-f", "5", "5"});
  must_shell("echo $$ >" + group + "/cgroup.procs; exec seek -c 2 -f 10 5");
  for (Background* recorder : {&all, &on_cpu, &in_group})
    CHECK(recorder->finish(SIGINT).status == 0);
  ::rmdir(group.c_str());
  CHECK(Recorded().offsets == sequence(0, 15));
  CHECK(Recorded("cpu.data").offsets == sequence(5, 5));
  CHECK(Recorded("group.data").offsets == sequence(10, 5));
  CHECK_THAT(all.err(), !Contains("warning"));
}

KERNEL_CASE("-c samples every Nth event, -n only counts, and -D waits", "[record]") {
  must(record_seeks({"-c", "10", "taskset", "-c", "1", "seek", "-f", "1", "30"}));
  Offsets sampled = Recorded().offsets;
  std::erase(sampled, 1);  // Older kernels sample the first event too, and twice.
  CHECK(sampled == Offsets{10, 20, 30});

  const Outcome counted = must(record_seeks({"-n", "-s", "seek", "-t", "2", "30"}));
  CHECK_THAT(counted.err, Contains("sys_enter_lseek counted 60"));
  CHECK(Recorded().offsets.empty());
  CHECK(Recorded().events.front().attr.inherit_stat == 1);

  must(record_seeks({"-D", "600000", "seek", "5"}));
  CHECK(Recorded().offsets.empty());
  Background delayed(record_seeks({"-D", "1", "-a"}));
  delayed.await_message(kArmed);
  await([] { return must({"seek", "1"}), !Recorded().offsets.empty(); }, "the delay to end");
}

KERNEL_CASE("-s counts exactly while a task and its threads share a CPU", "[record]") {
  for (const char* cpu : {"0", "1", "2", "0", "1", "2"}) {
    const Outcome counted = must(record_seeks({"-n", "-s", "seek", "-c", cpu, "-t", "4", "30000"}));
    CHECK_THAT(counted.err, Contains("sys_enter_lseek counted 120000"));
  }
}

KERNEL_CASE("-k takes times from the chosen clock, and -r sets the priority", "[record]") {
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
  const std::uint64_t before = now();
  const Outcome outcome = must(record_seeks(
      {"-k", "CLOCK_MONOTONIC", "-r", "7", "sh", "-c", "seek 1; chrt -p $PPID; chrt -p $$"}));
  const std::uint64_t time = Recorded().stamps.at(0).time;
  CHECK(time > before);
  CHECK(time < static_cast<std::uint64_t>(now()));
  CHECK_THAT(outcome.out,
             Contains("SCHED_FIFO") && Contains("priority: 7") && Contains("SCHED_OTHER"));
}

KERNEL_CASE("cycles fall back to the clock where the machine has no counters", "[record]") {
  const Outcome outcome = must({"ktrace", "record", "-F", "500", "seek", "200000"});
  CHECK_THAT(outcome.err, Contains("using cpu-clock instead"));
  const Recorded recorded;
  CHECK(recorded.samples.at("cpu-clock") > 0);
  CHECK(recorded.events.front().attr.sample_freq == 500);
  CHECK_THAT(run({"ktrace", "record", "-e", "instructions", "true"}).err,
             Contains("not supported"));
}

KERNEL_CASE("groups, modifiers, terms and addresses reach the kernel and perf", "[record]") {
  must({"ktrace", "record", "-d", "-R", "-T", "-e", "{faults/period=1/,cs}:u", "-e", kSeek, "seek",
        "2"});
  CHECK(Recorded().offsets == sequence(0, 2));
  CHECK(Recorded().samples.at("faults:u") > 5);
  const std::string text = must({"perf", "script", "--header", "-F", "event,addr,ip"}).out;
  CHECK_THAT(text, Contains("# group: {faults:u,cs:u}") && Contains("exclude_kernel = 1"));
  CHECK_THAT(text.substr(text.rfind("\n#")),
             !Catch::Matchers::Matches(R"([^]*\bffff[0-9a-f]{12}\b[^]*)"));

  must(record_seeks({"--group", "-e", "syscalls:sys_exit_lseek", "-a", "seek", "4"}));
  CHECK(Recorded().offsets == sequence(0, 4));
  CHECK(Recorded().samples.at("syscalls:sys_exit_lseek") >= 4);
}

KERNEL_CASE("a mistake names its cause and leaves the previous recording alone", "[record]") {
  const auto [arguments, status, message] = GENERATE(table<Words, int, std::string>({
      {{"-e", "sched:sched_swich", "true"}, 1, "did you mean 'sched:sched_switch'"},
      {{"-e", "probe:nothing", "true"}, 1, "kprobe add"},
      {{"-e", kSeek, "no-such-command"}, 1, "cannot run 'no-such-command'"},
      {{"-e", kSeek, "--filter", "fdd == 1", "true"}, 1, "refuses the filter 'fdd == 1'"},
      {{"-e", kSeek, "-p", "4000000"}, 1, "no process 4000000"},
      {{"-e", kSeek, "-C", "9"}, 1, "CPU 9"},
      {{"-e", kSeek, "-G", "nowhere"}, 1, "cgroup 'nowhere'"},
      {{"-e", kSeek, "-o", "link", "true"}, 1, "symbolic link"},
      {{"-e", kSeek, "-A", "true"}, 1, "not a perf.data"},
      {{"-e", kSeek, "-k", "realtime", "true"}, 1, "only the clocks monotonic"},
      {{"-m", "lots"}, 2, "takes a size"},
  }));
  base::replace_file("perf.data", "previous");
  if (!std::filesystem::is_symlink("link")) std::filesystem::create_symlink("perf.data", "link");
  Words command = {"ktrace", "record"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Outcome outcome = run(command);
  CHECK(outcome.status == status);
  CHECK_THAT(outcome.err, Contains(message));
  CHECK(base::read_file("perf.data") == "previous");
  CHECK(std::distance(std::filesystem::directory_iterator("."), {}) == 2);
}

KERNEL_CASE("a user without privilege is told the sysctl", "[record]") {
  // The checkout may lie where that user cannot reach it.
  const Outcome outcome =
      run({"sh", "-c",
           "exec 3<$(command -v ktrace) setpriv --reuid 65534 /proc/self/fd/3 record "
           "-e cpu-clock -a -o /dev/null true"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains("kernel.perf_event_paranoid"));
}

KERNEL_CASE("ids are those that the recorder's PID namespace shows", "[record]") {
  Words inside = {"unshare", "--pid", "--fork", "--mount-proc"};
  for (const std::string& word : record_seeks({"sh", "-c", "echo $$; exec seek 3"}))
    inside.push_back(word);
  const int inner_pid = std::stoi(must(inside).out);
  CHECK(inner_pid < 10);
  CHECK(distinct(Recorded(), &trace::data::Stamp::tid) == std::set{inner_pid});

  // The workload is process 1 of its own namespace.
  must(record_seeks({"unshare", "--pid", "--fork", "seek", "3"}));
  CHECK(Recorded().offsets == sequence(0, 3));
  CHECK(Recorded().stamps.at(0).pid > ::getpid());
}

KERNEL_CASE("a CPU that comes online is covered for a command, and else reported", "[record]") {
  std::optional<OfflineCpu> offline(1);
  Background system(record_seeks({"-o", "system.data"}));
  Background command(record_seeks({"sh", "-c", "seek -w go 2; seek -c 1 -f 2 3"}));
  system.await_message(kArmed);
  await_file("go.ready");
  must({"seek", "-c", "2", "-f", "-1", "1"});
  offline.reset();
  touch("go");
  CHECK_THAT(command.finish().err, !Contains("warning"));
  CHECK(Recorded().offsets == sequence(0, 5));
  CHECK(Recorded().stamps.back().cpu == 1);

  offline.emplace(2);
  offline.reset();
  CHECK_THAT(system.finish(SIGINT).err,
             Contains("CPU 1 was offline") && Contains("CPU 2 was offline") && !Contains("CPU 0"));
  CHECK(Recorded("system.data").offsets.at(0) == -1);
}

KERNEL_CASE("missed returns are counted", "[record]") {
  const Probes probes = Probes::define({"r4:test/woke " + system_call("clock_nanosleep")});
  const Outcome outcome = must({"ktrace", "record", "-e", "test:woke", "sleepers", "40", "1000"});
  const std::uint64_t returns = Recorded().samples.at("test:woke");
  CHECK(returns < 40);
  CHECK_THAT(outcome.err,
             Contains(fmt::format("missed {}", 40 - returns)) && Contains("maxactive"));
}

KERNEL_CASE("list shows counters, tracepoints and probes", "[record]") {
  const Probes probes = Probes::define({kRawSeekProbe});
  CHECK_THAT(must({"ktrace", "list"}).out, Contains("page-faults OR faults") && Contains(kSeek) &&
                                               Contains("test:seek") && !Contains("cpu-cycles"));
  CHECK_THAT(must({"ktrace", "list", "-v", "test:*"}).out,
             Contains("s64 offset") && !Contains("faults"));
}

}  // namespace
}  // namespace tests
