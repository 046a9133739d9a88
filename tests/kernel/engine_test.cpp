// What only the BPF engine does, and how an engine is chosen.
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/kernel/live.h"

namespace tests {
namespace {

constexpr const char* kLseekEvent = "syscalls:sys_enter_lseek";

/// The one row of `ktrace hist ARGUMENTS...`.
Json hist_row(const Words& arguments) {
  return Json::parse(must(joined({"ktrace", "hist", "--format=json"}, arguments)).out);
}

std::size_t loaded_programs() {
  std::size_t count = 0;
  for (union bpf_attr next{}; ::syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &next, sizeof next) == 0;
       ++count)
    next = {.start_id = next.next_id};
  return count;
}

KERNEL_CASE("a failed read is a fault, whatever the pointer", "[live][bpf]") {
  const Words job = {"-x", "corners", "--", "corners", "wild"};
  const std::string text =
      must(joined({"ktrace", "watch", "inspect first=*number picked=number[index]"}, job)).out;
  CHECK(values_of("first", text) == Words{"41", "(fault)"});
  CHECK(values_of("picked", text) == Words{"43", "(fault)"});
  CHECK(values_of("low", must({"ktrace", "watch", seek_spec(" low=*(long*)offset"), "--", "seek",
                               "-f", "1000000000000", "1"})
                             .out) == Words{"(fault)"});
}

KERNEL_CASE("a number behind a per-CPU pointer is a fault or refused", "[live][bpf][rows]") {
  const Outcome outcome =
      run({"ktrace", "watch", "vfs_write n=*file->f_inode->i_sb->s_writers.rw_sem[0].read_count",
           "--", "sh", "-c", "echo >written"});
  INFO(outcome.err);
  if (outcome.status == 0) CHECK(values_of("n", outcome.out) == Words{"(fault)"});
  if (outcome.status != 0) CHECK_THAT(outcome.err, Contains("per-CPU pointer"));
  const std::string own = "n=*this_cpu_ptr(file->f_inode->i_sb->s_writers.rw_sem[0].read_count)";
  CHECK_THAT(must({"ktrace", "watch", "vfs_write " + own, "--", "sh", "-c", "echo >written"}).out,
             Contains(" n=") && !Contains("(fault)"));
}

KERNEL_CASE("a command is followed through a privileged exec, and a process's children too",
            "[live][bpf]") {
  must_shell("cp $(command -v corners) raised; chown 1:1 raised; chmod 6755 raised");
  CHECK(hist_row({kLseekEvent, "--", "./raised", "hundred"}).at("count") == 100);

  Background shell({"sh", "-c", "until [ -e go ]; do sleep 0.1; done; ./raised hundred; true"});
  Background hist(
      {"ktrace", "hist", kLseekEvent, "--where", "comm == 'raised'", "-p", shell.pid()});
  hist.await_message("counting");
  must({"./raised", "hundred"});  // This one is not the target's.
  touch("go");
  CHECK_THAT(hist.finish().err, Contains("100 events, lost 0"));
}

KERNEL_CASE("a process is followed to its end, through a privileged exec of its own",
            "[live][bpf][rows]") {
  must_shell("cp $(command -v seek) raised; chown 1:1 raised; chmod 6755 raised; chmod 777 .");
  Background shell({"sh", "-c", "until [ -e exec ]; do sleep 0.1; done; exec ./raised -w go 100"});
  Background hist({"ktrace", "hist", kLseekEvent, "--where", "fd == 99", "-p", shell.pid()});
  hist.await_message("counting");
  touch("exec");
  await_file("go.ready");
  touch("go");
  CHECK_THAT(hist.finish().err, Contains("100 events, lost 0"));
}

KERNEL_CASE("the workers of a forking server are all counted", "[live][bpf]") {
  CHECK(hist_row({"--engine=bpf", "-x", "unseen", "hit", "--", "unseen", "workers"}).at("count") ==
        4000);
}

KERNEL_CASE("tasks are followed and numbered within a PID namespace", "[live][bpf]") {
  const Outcome outcome =
      must({"unshare", "--pid", "--fork", "--mount-proc", "ktrace", "watch", "--engine=bpf",
            "--format=json", seek_spec(" fd"), "--where", "pid < 20 && fd == 99", "--", "sh", "-c",
            "echo $$ >pid; exec seek 2"});
  const int pid = std::stoi(base::read_file("pid"));
  CHECK(column(json_lines(outcome.out), "/pid") == Json{pid, pid});
}

KERNEL_CASE("code that runs as a task is switched to counts as that task's", "[live][bpf]") {
  const Json row = hist_row({"finish_task_switch", "--", "sleepers", "1", "20", "20", "20", "20"});
  CHECK(row.at("count") >= 4);
}

KERNEL_CASE("the tracing's own calls are not the program's", "[live][bpf]") {
  const Words readlink = {"--", "busybox", "readlink", "/proc/self/exe"};
  const std::string stacks = GENERATE("--ns", "-g");
  const Outcome outcome = must(joined({"ktrace", "watch", "d_path", stacks}, readlink));
  // One call is the program's start-up code's, and the other is that of its command.
  CHECK_THAT(outcome.out, !Contains("perf_event_mmap"));
  CHECK_THAT(outcome.err,
             Contains("ktrace: 2 events, lost 0") || Contains("ktrace: 1 event, lost 0"));
  // Linux 5.10 counts a miss for the fault that ends the walk of a user stack.
  if (!kernel_is("5.10") || stacks != "-g") CHECK_THAT(outcome.err, !Contains("missed"));
  CHECK_THAT(must({"ktrace", "hist", "__task_pid_nr_ns", "--", "seek", "1"}).err,
             !Contains("missed"));
}

KERNEL_CASE("a flood is counted and timed in the kernel, with rings that could not hold it",
            "[live][bpf]") {
  const Words flood = {"--mmap-pages=16", "--", "seek", "-t", "3", "-f", "-50000", "100000"};
  const Json row = hist_row(
      joined({seek_spec(" offset"), "--sum=offset", "--linear=offset", "--step=50000", "--by=comm"},
             flood));
  CHECK(row.at("count") == 300000);
  CHECK(row.at("sum") == -150000);
  CHECK(column(row.at("buckets"), "/count") == Json{150000, 150000});

  const Json timed =
      Json::parse(must(joined({"ktrace", "latency", "--format=json", kSeekFunction}, flood)).out);
  CHECK(timed.at("count") == 300000);
  CHECK(timed.at("missed") == 0);
  CHECK(timed.at("slowest").size() == 5);
  CHECK(timed.at("slowest").at(0).at("duration") == timed.at("max"));
  CHECK(timed.at("min") <= timed.at("p50"));
}

KERNEL_CASE("a glob counts each function and inlined copy as the perf engine does", "[live][bpf]") {
  const auto counts = [](const std::string& engine) {
    return must({"ktrace", "hist", "--engine", engine, "*_llseek", "*_lseek", "--where",
                 "comm == 'seek'", "--", "seek", "7"})
        .out;
  };
  CHECK_THAT(counts("bpf"),
             Contains("7  probe:" + system_call("lseek")) && Catch::Equals(counts("perf")));
}

KERNEL_CASE("the returns of a glob are attached at once, and show the same", "[live][bpf]") {
  const auto watch = [](const std::string& engine) {
    return must(
        {"ktrace", "watch", "-v", "--engine", engine, "*_lseek%return $retval", "--", "seek", "1"});
  };
  // Its function, its caller and its result.
  const auto of_device = [](const std::string& text) {
    const std::size_t start = text.find("probe:null_lseek__return: (");
    return text.substr(start, text.find(" duration=", start) - start);
  };
  const Outcome outcome = watch("bpf");
  if (kernel_has_option("CONFIG_FPROBE")) CHECK_THAT(outcome.err, Contains("by kretprobe_multi"));
  CHECK_THAT(of_device(outcome.out),
             Catch::EndsWith(") retval=0") && Catch::Equals(of_device(watch("perf").out)));
}

KERNEL_CASE("the cheapest mechanism that is as true is taken", "[live][bpf]") {
  const auto how = [](const Words& arguments) {
    return must(joined(joined({"ktrace"}, arguments), {"-v", "--", "true"})).err;
  };
  const std::string preemption =
      base::try_read_file("/sys/kernel/debug/sched/preempt").value_or("");
  const bool has_trampolines = !kIsArm64 && preemption.find("(voluntary)") != std::string::npos;
  CHECK_THAT(how({"latency", "vfs_read"}), Contains(has_trampolines ? "by fexit" : "by kretprobe"));
  CHECK_THAT(how({"hist", "tcp_v4_*"}),
             Contains(kernel_has_option("CONFIG_FPROBE") ? "by kprobe_multi" : "by kprobe\n"));
  CHECK_THAT(how({"hist", "-x", "corners", "leaf"}),
             Contains(kernel_has_symbol("bpf_uprobe_multi_link_attach") ? "by uprobe_multi"
                                                                        : "by uprobe\n"));
}

KERNEL_CASE("a timed call names its caller, whatever the mechanism", "[live][bpf]") {
  const auto caller = [](const std::string& engine) {
    const std::string text =
        must({"ktrace", "latency", "--engine", engine, "vfs_write", "--", "echo"}).out;
    const std::size_t start = text.find(": (");
    return text.substr(start, text.find(')', start) - start);
  };
  CHECK(caller("bpf") == caller("perf"));
}

KERNEL_CASE("another recorder of the same tracepoint loses nothing", "[live][bpf]") {
  Background hist({"ktrace", "hist", "--engine=bpf", kLseekEvent, "--where", "offset == 3"});
  hist.await_message("counting");
  CHECK(base::lines(record_and_print(kLseekEvent, {"seek", "50"})).size() == 50);
  CHECK_THAT(hist.finish(SIGINT).err, Contains("1 event, lost 0"));
}

KERNEL_CASE("SIGKILL leaves no program and no probe", "[live][bpf]") {
  await([] { return loaded_programs() == 0; }, "earlier programs to go");
  Background hist({"ktrace", "hist", "tcp_v4_*", "vfs_read%return", kLseekEvent});
  hist.await_message("counting");
  CHECK(loaded_programs() > 0);
  hist.finish(SIGKILL);
  await([] { return loaded_programs() == 0; }, "the programs to go");
  await_no_probes();
}

KERNEL_CASE("without the capability, perf takes over where it can", "[live][bpf]") {
  const TurnedSwitch for_perfmon("/proc/sys/kernel/perf_event_paranoid", "2");
  const Words limited = {"setpriv", "--bounding-set=-bpf,-sys_admin", "ktrace", "watch", "-v"};
  const Outcome outcome = must(joined(limited, {kLseekEvent, "--", "seek", "2"}));
  CHECK_THAT(outcome.err, Contains("engine: perf, because this user may not load BPF programs") &&
                              Contains("2 events, lost 0"));
  CHECK_THAT(run(joined(limited, {"--engine=bpf", kLseekEvent, "--", "true"})).err,
             Contains("CAP_BPF"));
  const Words computed = {"-x", "corners", "inspect ((long**)number)[index][0]", "--", "true"};
  CHECK_THAT(run(joined(limited, computed)).err, Contains("can read it, but this user may not"));
}

KERNEL_CASE("what an engine cannot do is refused with the reason", "[live][bpf]") {
  const auto [arguments, message] = GENERATE(table<Words, std::string>({
      {{"watch", "--engine=perf", "-x", "corners", "inspect ((long**)number)[index][0]"},
       "the BPF engine can read it"},
      {{"hist", "--engine=bpf", "cpu-clock"}, "BPF cannot take the counter"},
      {{"hist", "--engine=bpf", "vfs_read a=buf:u64[64] b=buf:u64[64]", "--by=a,b"},
       "the limits in the kernel are 28 and 512"},
      {{"hist", "--engine=ebpf", "vfs_read"}, "auto"},
  }));
  const Outcome outcome = run(joined(joined({"ktrace"}, arguments), {"--", "touch", "ran"}));
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, Contains(message));
  CHECK_FALSE(exists("ran"));
}

}  // namespace
}  // namespace tests
