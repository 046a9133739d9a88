// The places where perf events lose or repeat a hit without an error; see docs/limits.md.
#include <elf.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/kernel/live.h"
#include "tests/kernel/recorded.h"
#include "trace/data/encode.h"

namespace tests {
namespace {

/// An i386 program that only exits.
void write_32_bit_program(const std::string& path) {
  constexpr std::uint32_t kBase = 0x8048000;
  constexpr std::uint32_t kHeaders = sizeof(Elf32_Ehdr) + sizeof(Elf32_Phdr);
  // xor %ebx,%ebx; xor %eax,%eax; inc %eax; int $0x80
  constexpr std::string_view kCode = "\x31\xdb\x31\xc0\x40\xcd\x80";
  const Elf32_Ehdr header{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_EXEC,
                          .e_machine = EM_386,
                          .e_version = EV_CURRENT,
                          .e_entry = kBase + kHeaders,
                          .e_phoff = sizeof(Elf32_Ehdr),
                          .e_ehsize = sizeof(Elf32_Ehdr),
                          .e_phentsize = sizeof(Elf32_Phdr),
                          .e_phnum = 1};
  const Elf32_Phdr segment{.p_type = PT_LOAD,
                           .p_vaddr = kBase,
                           .p_filesz = kHeaders + kCode.size(),
                           .p_memsz = kHeaders + kCode.size(),
                           .p_flags = PF_R | PF_X};
  std::string bytes;
  trace::data::append(bytes, header, segment);
  base::replace_file(path, bytes.append(kCode));
  ::chmod(path.c_str(), S_IRWXU);
}

KERNEL_CASE("the workers of a forking server keep their uprobes", "[silence]") {
  const Probes probes = Probes::add({"-x", "unseen", "hit"});
  // Under a shell, the server's own events are inherited ones too.
  const Outcome outcome =
      must({"ktrace", "record", "-N", "-e", probes.events(), "sh", "-c", "unseen workers; :"});
  CHECK_THAT(outcome.err, Contains("recorded 4000 samples") && !Contains("warning"));
}

KERNEL_CASE("a privileged exec is noticed, and the cure for it works", "[silence]") {
  const Tmpfs allows_setuid("bin");
  must_shell("cd bin; cp $(command -v seek) raised; chown 1 raised; chmod u+s raised");
  const Words job = {"sh", "-c", "seek 2; bin/raised 100"};
  const Outcome followed = must(record_seeks(joined({"-N", "-o", "/dev/null"}, job)));
  CHECK_THAT(followed.err, Contains("recorded 2 samples") &&
                               Contains("from raised at a privileged exec") && Contains("-a"));
  const Outcome cured = must(record_seeks(joined({"-N", "-o", "/dev/null", "-a"}, job)));
  CHECK_THAT(cured.err, Contains("recorded 102 samples") && !Contains("warning"));
}

KERNEL_CASE("a switch that silences an event is named, even under -q", "[silence]") {
  allow_kernel_message("Kprobes globally");
  allow_kernel_message("Scheduler tracepoints");
  const Probes probes = Probes::define({"p:test/seek " + seek_spec("")});
  const auto [path, event, cure] = GENERATE(table<std::string, std::string, std::string>({
      {"/sys/kernel/debug/kprobes/enabled", "test:seek", "echo 1 > /sys/kernel/debug/kprobes"},
      {"/proc/sys/kernel/sched_schedstats", "sched:sched_stat_sleep", "sched_schedstats=1"},
  }));
  const TurnedSwitch off(path, "0");
  const Outcome outcome = must({"ktrace", "record", "-qN", "-e", event, "troubles", "sleep", "1"});
  CHECK(Recorded().samples.empty());
  CHECK_THAT(outcome.err, Contains("switched off") && Contains(cure));
}

LIVE_CASE("each live command says that kprobes are switched off", "[silence][rows]") {
  allow_kernel_message("Kprobes globally");
  const TurnedSwitch off("/sys/kernel/debug/kprobes/enabled", "0");
  const std::string command = GENERATE("watch", "hist", "latency");
  CHECK_THAT(must({"ktrace", command, "-q", seek_spec(" fd"), "--", "seek", "1"}).err,
             Contains("echo 1 > /sys/kernel/debug/kprobes/enabled"));
}

KERNEL_CASE("a run that saw nothing says what it checked", "[silence]") {
  const Probes probes = Probes::define({"p:test/seek vfs_mknod"});
  CHECK_THAT(must({"ktrace", "record", "-N", "-e", "test:seek", "seek", "1"}).err,
             Contains("nothing was hit; checked that kprobes are on") &&
                 Contains("no BPF program") && Contains("other tasks") && !Contains("warning"));
  CHECK_THAT(must(record_seeks({"-N", "seek", "1"})).err, !Contains("nothing was hit"));
}

KERNEL_CASE("another tool's BPF program on the tracepoint is named", "[silence]") {
  const std::string id(
      base::trim(base::read_file("/sys/kernel/tracing/events/syscalls/sys_enter_lseek/id")));
  const Outcome outcome = must(joined({"unseen", "hide", id}, record_seeks({"-N", "seek", "3"})));
  CHECK_THAT(outcome.err, Contains("recorded 0 samples") &&
                              Contains("another tool has a BPF program on " + std::string(kSeek)));
}

KERNEL_CASE("a 32-bit program under syscalls:* is named, and the cure works", "[silence]") {
  allow_kernel_message("started with executable stack");
  write_32_bit_program("narrow");
  SKIP_IF(run({"sh", "-c", "exec ./narrow"}).status != 0, "this kernel runs no i386 programs")
  CHECK_THAT(must({"ktrace", "record", "-N", "-e", "syscalls:sys_enter_exit", "./narrow"}).err,
             Contains("recorded 0 samples") && Contains("32-bit program: narrow"));
  CHECK_THAT(must({"ktrace", "record", "-N", "-e", "raw_syscalls:sys_enter", "./narrow"}).err,
             Contains("recorded 1 sample") && !Contains("warning"));
}

KERNEL_CASE("wakeups are said to be uncertain for a task, and the cure works", "[silence]") {
  const Words record = {"ktrace", "record", "-N", "-e", "sched:sched_wakeup_new"};
  const Words job = {"seek", "-t", "1", "1"};
  CHECK_THAT(must(joined(record, job)).err, Contains("twice or not at all") && Contains("-a"));
  CHECK_THAT(must(joined(joined(record, {"--filter", "comm == \"seek\"", "-a"}), job)).err,
             Contains("recorded 1 sample ") && !Contains("warning"));
}

KERNEL_CASE("the end of an exit is said to be out of sight, and the cure works", "[silence]") {
  const Words record = {"ktrace", "record", "-N", "-e", "sched:sched_process_free"};
  const Words job = {"sh", "-c", "seek 1; sleep 1"};
  CHECK_THAT(must(joined(record, job)).err,
             Contains("took their events away before sched:sched_process_free"));
  CHECK_THAT(must(joined(joined(record, {"--filter", "comm == \"seek\"", "-a"}), job)).err,
             !Contains("recorded 0") && !Contains("warning"));
}

KERNEL_CASE("returns that are nested too deep for a uprobe are told of", "[silence]") {
  allow_kernel_message("omit uretprobe");
  const Probes probes = Probes::add({"-x", "unseen", "descend%return"});
  const Words record = {"ktrace", "record", "-N", "-e", probes.events(), "unseen", "descend"};
  CHECK_THAT(must(joined(record, {"64"})).err, Contains("recorded 64 ") && !Contains("warning"));
  CHECK_THAT(must(joined(record, {"66"})).err,
             Contains("recorded 64 ") && Contains("only 64 nested calls"));
}

KERNEL_CASE("another tool's probe whose strings may not fit draws a warning", "[silence]") {
  const Probes probes = Probes::define({"p:test/two vfs_mknod a=+0($arg1):string[2] b=$comm",
                                        "p:test/three vfs_mknod a=+0($arg1):string[3]"});
  CHECK_THAT(must({"ktrace", "record", "-N", "-e", "test:*", "seek", "1"}).err,
             Contains("strings of test:three exceed 8 KB") && !Contains("test:two"));
}

KERNEL_CASE("hidden kernel addresses are explained", "[silence]") {
  const Words record = record_seeks({"-gN", "seek", "1"});
  CHECK_THAT(must(joined({"setpriv", "--bounding-set=-syslog"}, record)).err,
             Contains("without CAP_SYSLOG"));
  const TurnedSwitch hidden("/proc/sys/kernel/kptr_restrict", "2");
  CHECK_THAT(must(record).err, Contains("sysctl kernel.kptr_restrict=1"));
}

KERNEL_CASE("the rings fit into a small allowance of locked memory", "[silence]") {
  const Words limited = {"prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"};
  must(joined(limited, record_seeks({"-N", "seek", "3"})));
  CHECK(Recorded().offsets == sequence(0, 3));
}

KERNEL_CASE("a CPU that refuses an event is left out, with a warning", "[silence]") {
  const Outcome outcome =
      must(joined({"unseen", "refuse-cpu", "1"}, record_seeks({"-N", "seek", "-c", "0", "3"})));
  CHECK_THAT(outcome.err, Contains("not supported on CPU 1") && Contains("recorded 3 samples"));
}

KERNEL_CASE("losses at the very end are counted on any kernel", "[silence]") {
  Background recorder(record_seeks({"-N", "-m", "1", "seek", "-w", "go", "-d", "done", "1000"}));
  await_file("go.ready");
  recorder.send(SIGSTOP);
  touch("go");
  await_file("done");
  const Outcome outcome = recorder.finish(SIGCONT);
  const Recorded recorded;
  CHECK(recorded.lost > 0);
  CHECK(recorded.offsets.size() + recorded.lost == 1000);
  CHECK_THAT(outcome.err, Contains(fmt::format("lost {};", recorded.lost)));
}

LIVE_CASE("a call whose events were lost is among latency's missed", "[silence][rows]") {
  Background timer({"ktrace", "latency", "--format=json", "--mmap-pages=1", kSeekFunction, "--",
                    "seek", "-c", "1", "-w", "go", "-d", "done", "1000"});
  await_file("go.ready");
  timer.send(SIGSTOP);
  touch("go");
  await_file("done");
  const Json result = Json::parse(timer.finish(SIGCONT).out);
  CHECK(result.at("count").get<int>() + result.at("missed").get<int>() == 1000);
  if (!is_bpf()) CHECK(result.at("missed") > 0);
}

KERNEL_CASE("probes go after SIGKILL on a kernel without close_range", "[silence][rows]") {
  Background watcher({"unseen", "lack", std::to_string(SYS_close_range), "ktrace", "watch",
                      "--engine=perf", kSeekFunction});
  watcher.await_message("watching");
  CHECK_FALSE(defined_probes().empty());
  watcher.finish(SIGKILL);
  await_no_probes();
}

KERNEL_CASE("top tells that the kernel throttled its counter", "[silence][rows]") {
  const TurnedSwitch slow("/proc/sys/kernel/perf_event_max_sample_rate", "1");
  CHECK_THAT(must({"ktrace", "top", "--stdio", "-s", "comm", "-e", "cpu-clock/period=500000/",
                   "seek", "200000"})
                 .err,
             Contains("the kernel paused sampling"));
}

KERNEL_CASE("the misses of a paired return are told once", "[silence]") {
  // The kernel calls this function for each sample that it makes, and so misses those calls.
  const std::string told =
      must({"ktrace", "hist", "--engine=perf", "__task_pid_nr_ns%return", "--", "seek", "1"}).err;
  const std::vector<std::string_view> words = base::words(told);
  REQUIRE(std::ranges::count(words, "missed") == 2);  // In one warning, and in the closing line.
  CHECK(*std::next(std::ranges::find(words, "missed")) == words.back());
  CHECK_THAT(told, !Contains("--max-active"));
}

KERNEL_CASE("top tells of missed hits", "[silence]") {
  const Probes probes = Probes::define({"r4:test/woke hrtimer_nanosleep"});
  CHECK_THAT(
      must({"ktrace", "top", "--stdio", "-s", "comm", "-e", "test:woke", "sleepers", "40", "1000"})
          .err,
      Contains("test:woke missed"));
}

}  // namespace
}  // namespace tests
