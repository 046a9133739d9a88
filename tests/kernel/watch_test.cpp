// `ktrace watch`: what it shows, whom it follows, and that its probes go.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "base/file.h"
#include "base/text.h"
#include "tests/kernel/live.h"

namespace tests {
namespace {

constexpr const char* kWatching = "watching";
const std::string kSeeks = seek_spec(" fd offset");

Words watch_seeks(const Words& arguments) {
  return joined({"ktrace", "watch", kSeeks, "--where", "fd == 99"}, arguments);
}

LIVE_CASE("a return shows its call's arguments and its errno, from BTF too", "[live]") {
  const bool has_dwarf = GENERATE(true, false);
  const auto hidden = has_dwarf ? nullptr : std::make_unique<Tmpfs>("/usr/lib/debug");
  const Outcome outcome = must(
      {"ktrace", "watch", "vfs_read%return file->f_path.dentry->d_name.name:string count $retval",
       "--where", "retval < 0", "-v", "--", "fail", "read-write-only", "read-to-kernel"});
  CHECK_THAT(outcome.out, Contains("name=\"null\" count=1 retval=-9 (EBADF) duration=") &&
                              Contains("name=\"fail\" count=1 retval=-14 (EFAULT) duration="));
  CHECK_THAT(outcome.err, Contains(is_bpf() ? "engine: bpf" : "in the kernel by retval < 0") &&
                              Contains("2 events, lost 0"));
}

LIVE_CASE("the kernel's values read as a person reads them, from BTF too", "[live]") {
  const bool has_dwarf = GENERATE(true, false);
  const auto hidden = has_dwarf ? nullptr : std::make_unique<Tmpfs>("/usr/lib/debug");
  must({"modprobe", "tun"});
  const std::string connect =
      "tcp_connect sk->__sk_common.skc_dport sk->__sk_common.skc_daddr:ipv4 "
      "sk->sk_state:enum(TCP_CLOSE) sk->sk_socket->state";
  const std::string open =
      first_symbol({"do_filp_open", "do_file_open"}) + "%return $retval $retval->f_op->open";
  const bool has_module_types = has_dwarf || kernel_has_module_btf();
  const std::string write =
      has_module_types
          ? "tun:tun_chr_write_iter%return from->count $retval"
          : "tun:tun_chr_write_iter%return ((struct iov_iter *)$arg2)->count $retval:errno";
  const std::string text = must({"ktrace", "watch", open, connect, write, "--", "fail",
                                 "open-missing", "tun-unattached", "connect-refused"})
                               .out;
  CHECK_THAT(text, Contains("retval=-2 (ENOENT) open=(fault)") && Contains("open=tun_chr_open"));
  CHECK_THAT(text, Contains("skc_dport=8080 skc_daddr=127.0.0.1 sk_state=TCP_SYN_SENT "
                            "state=SS_UNCONNECTED"));
  CHECK_THAT(text, Contains("count=1 retval=-77 (EBADFD)"));
  must({"rmmod", "tun"});
}

LIVE_CASE("a program's values are decoded, live and from the recording", "[live]") {
  const Outcome outcome =
      must(in_app({"watch", "-o", "perf.data",
                   "deliver packet->colour packet->urgent packet->port packet->address:ipv4 "
                   "packet->address6:ipv6 packet->mode:oct packet->status:errno packet->handler "
                   "packet->route->hops packet->route->name:string"},
                  {"packets"}));
  CHECK_THAT(
      outcome.out,
      Contains("colour=kBlue urgent=true port=8080 address=10.1.2.3 address6=2001:db8::1 "
               "mode=0644 status=-2 (ENOENT) handler=factorial+0x0 hops=3 name=\"uplink\"") &&
          Contains("colour=kGreen urgent=false port=53") &&
          Contains("handler=0x0 hops=(fault) name=(fault)"));
  CHECK(must({"ktrace", "script"}).out == outcome.out);
  CHECK_THAT(must({"ktrace", "script", "--raw"}).out, Contains("colour=-3") && !Contains("ENOENT"));
  CHECK_THAT(must({"perf", "script"}).out, Contains("name=\"uplink\""));
  const std::vector<Json> events = json_lines(must({"ktrace", "script", "--format", "json"}).out);
  CHECK(column(events, "/fields/port") == Json{8080, 53});
  CHECK(column(events, "/fields/colour") == Json{-3, 5});
  CHECK(column(events, "/fields/hops") == Json{3, nullptr});
}

KERNEL_CASE("script decodes the values of probes that kprobe added", "[live]") {
  const Probes probes = Probes::add({"tcp_setsockopt%return $retval"});
  CHECK_THAT(record_and_print(probes.events(), {"fail", "maxseg"}),
             Contains("retval=-22 (EINVAL)"));
  CHECK_THAT(must({"ktrace", "script", "--raw"}).out, Contains("retval=-22\n"));
}

LIVE_CASE("pairs hold under recursion and migration, and give entry values", "[live]") {
  const std::vector<Json> calls = json_lines(
      must(in_app({"watch", "--format=json", "factorial%return n $retval"}, {"factorial", "5"}))
          .out);
  CHECK(column(calls, "/fields/n") == Json{1, 2, 3, 4, 5});
  CHECK(column(calls, "/fields/retval") == Json{1, 2, 6, 24, 120});
  CHECK(std::ranges::is_sorted(column(calls, "/duration")));

  const Outcome outcome = must(in_app({"watch", "-v", "forget:2 given"}, {"forget", "41"}));
  CHECK_THAT(outcome.err, Contains(is_bpf() ? "at 2 places" : "forget_L2__entry"));
  CHECK(values_of("given", outcome.out) == Words{"41"});
}

LIVE_CASE("a slow reader gets exact losses", "[live]") {
  // On one CPU, so that the workload cannot move on to a ring that still has room.
  Background watcher({"ktrace", "watch", "--format=json", "--mmap-pages=2",
                      seek_spec("%return fd offset $retval"), "--", "seek", "-c", "1", "-w", "go",
                      "-d", "done", "-h", "5000"});
  await_file("go.ready");
  watcher.send(SIGSTOP);
  touch("go");
  await_file("done");
  watcher.send(SIGCONT);
  const Outcome outcome = watcher.finish(SIGINT);
  std::int64_t lost = 0;
  std::int64_t shown = 0;
  for (const Json& line : json_lines(outcome.out)) {
    lost += line.value("lost", 0);
    if (line.contains("fields")) CHECK(line.at("fields").at("offset") == shown++);
  }
  // For perf each call is two events, and the ring may have filled between them.
  CHECK(shown > 10);
  CHECK((is_bpf() ? lost + shown : (lost + 2 * shown + 1) / 2) == 5000);
  CHECK_THAT(outcome.err, Contains(fmt::format("lost {};", lost)));
}

KERNEL_CASE("a return stays unpaired if events were lost since its entry", "[live]") {
  Background watcher({"ktrace", "watch", "--engine=perf", "--mmap-pages=1",
                      "hrtimer_nanosleep%return rqtp $retval", "syscalls:sys_enter_lseek",
                      "--where", "comm == \"sleep\" || fd == 99"});
  watcher.await_message(kWatching);
  Background sleeper({"sleep", "600"});
  sleeper.await_sleep();
  watcher.send(SIGSTOP);
  must({"seek", "1000"});
  watcher.send(SIGCONT);
  await([&] { return !watcher.out().empty(); }, "the rings to be drained");
  sleeper.finish(SIGTERM);
  CHECK_THAT(watcher.finish(SIGINT).out,
             Contains("rqtp=(fault) retval=-516") && Contains("unpaired"));
}

LIVE_CASE("sessions side by side follow a process, a CPU, a cgroup or all", "[live]") {
  const std::string group = "/sys/fs/cgroup/watched";
  ::mkdir(group.c_str(), 0755);
  Background traced({"seek", "-c", "0", "-w", "go", "2"});
  await_file("go.ready");
  Background process(watch_seeks({"-p", traced.pid()}));
  Background cpu(watch_seeks({"-C", "1", "--count", "1"}));
  Background cgroup(watch_seeks({"-G", "watched", "-g"}));
  Background all(watch_seeks({"--format=csv"}));
  for (const Background* each : {&process, &cpu, &cgroup, &all}) each->await_message(kWatching);
  touch("go");
  CHECK(values_of("offset", process.finish().out) == Words{"0", "1"});
  must({"seek", "-c", "1", "-f", "10", "2"});
  CHECK(values_of("offset", cpu.finish().out) == Words{"10"});
  must_shell("echo $$ >" + group + "/cgroup.procs; exec seek -c 2 -f 20 1");
  await([&] { return base::lines(all.out()).size() == 1 + 5; }, "the events to be shown at once");
  CHECK(all.finish(SIGTERM).status == 0);
  const std::string stack = cgroup.finish(SIGHUP).out;
  CHECK(values_of("offset", stack) == Words{"20"});
  CHECK_THAT(stack, Contains(kSystemCallFrame));
  ::rmdir(group.c_str());
}

LIVE_CASE("watch does not trace its own output, nor what reads it", "[live]") {
  const Outcome outcome =
      must_shell("ktrace watch syscalls:sys_enter_write -a -- echo once | busybox cat");
  CHECK_THAT(outcome.out, Contains(" echo ") && !Contains(" ktrace ") && !Contains(" busybox "));
  CHECK(must({"ktrace", "watch", kSeeks, "--duration", "100ms"}).out.empty());
}

LIVE_CASE("probes go after SIGKILL, or with the next run if the sweeper died too", "[live]") {
  Background first(watch_seeks({}));
  first.await_message(kWatching);
  first.finish(SIGKILL);
  await_no_probes();

  Background second(watch_seeks({}));
  second.await_message(kWatching);
  const int sweeper =
      std::stoi(base::read_file(fmt::format("/proc/{0}/task/{0}/children", second.pid())));
  ::kill(sweeper, SIGKILL);
  second.finish(SIGKILL);
  CHECK_FALSE(defined_probes().empty());
  must({"ktrace", "watch", "sched:sched_process_exec", "--", "true"});
}

KERNEL_CASE("a mistake is refused with its cure, and the command does not run", "[live]") {
  const auto [arguments, message] = GENERATE(table<Words, std::string>({
      {{"watch", kSeeks, "--where", "ofset > 1"}, "did you mean 'offset'"},
      {{"watch", "sched:sched_swich"}, "did you mean 'sched:sched_switch'"},
      {{"watch", "sched_process_exec"}, "did you mean the event 'sched:sched_process_exec'"},
      {{"watch", kSeekFunction, "offset:u64"}, "a spec with values goes in quotes"},
      {{"watch", seek_spec("%return offset retval")}, "did you mean '$retval'"},
      {{"hist", kSeekFunction, "--log2", "offset"}, "only the values that its spec names"},
      {{"hist", kSeeks, "--by", "cmm"}, "did you mean 'comm'"},
      {{"hist", kSeeks, "--sum", "comm"}, "not a number"},
      {{"latency", "sched:sched_switch"}, "--from and --to"},
      {{"why", "do_mmap", "--max-probes", "20"}, "probes, and the budget is 20"},
      {{"why", "tcp_set_state"}, "returns nothing"},
      {{"why", "vfs_read", "--errno", "EINVL"}, "did you mean 'EINVAL'"},
  }));
  const Outcome outcome = run(joined(joined({"ktrace"}, arguments), {"--", "touch", "ran"}));
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, Contains(message));
  CHECK_FALSE(exists("ran"));
}

}  // namespace
}  // namespace tests
