#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sched.h>

#include "base/text.h"
#include "tests/support/fixtures.h"
#include "tests/support/test.h"
#include "tests/trace/recording.h"

namespace tests {
namespace {

/// Three returns from vfs_read, and a wake-up.
struct Reads : Recording {
  Reads() {
    probe(
        "probe:read", "s64 retval; u64 file; __data_loc char[] name; u8 tag[2]",
        R"("retval=%Ld file=0x%Lx name=\"%s\" tag={%u,%u}", REC->retval, REC->file, __get_str(name), REC->tag[0], REC->tag[1])");
    tracepoint("sched:wake", "int pid; u32 state",
               R"x("pid=%d %s", REC->pid, __print_flags(REC->state, "|", {1, "S"}, {2, "D"}))x");
    comm(100, "cat");
    fork(101, 100);
    comm(200, "dd");
    sample(0, {1'000'001'999, 100, 0, {0xf0, -22, -4096, "passwd", "\1\2"}});
    sample(0, {2'000'000'000, 101, 1, {0xf0, 10, 0x10, "a.conf", "\3\4"}});
    sample(0, {3'000'000'000, 200, 1, {0xf0, 32, 0x10, 0, "\5\6"}});
    sample(1, {4'000'000'000, 200, 2, {-6, 3}});
  }

  /// The whole seconds of the samples that these flags let through.
  std::string selected(Words flags) {
    flags.insert(flags.begin(), {"script", "-F", "time"});
    std::string seconds;
    for (const std::string& line : squeezed(output(flags))) seconds += line[0];
    return seconds;
  }

  Outcome handle(std::string_view name, std::string_view script) {
    return run({"script", "-s", folder().write(name, script)});
  }
};

TEST_CASE_METHOD(Reads, "text has perf's columns") {
  CHECK(output({"script"}) ==
        "             cat   100 [000]     1.000001: probe:read: (f0) retval=-22 "
        "file=0xfffffffffffff000 name=\"passwd\" tag={1,2}\n"
        "             cat   101 [001]     2.000000: probe:read: (f0) retval=10 file=0x10 "
        "name=\"a.conf\" tag={3,4}\n"
        "              dd   200 [001]     3.000000: probe:read: (f0) retval=32 file=0x10 "
        "name=(fault) tag={5,6}\n"
        "              dd   200 [002]     4.000000: sched:wake: pid=-6 S|D\n");
  CHECK(output({"script", "-F", "pid,tid,time", "--ns", "--pid", "100"}) ==
        "  100/100       1.000001999: \n  100/101       2.000000000: \n");
  CHECK(
      output({"script", "-F", "-comm,-cpu,-trace,+period", "--deltatime", "-c", "dd"}) ==
      "  200     0.000000:          1 probe:read: \n  200     1.000000:          1 sched:wake: \n");
  CHECK_THAT(run({"script", "-F", "com"}).err, Contains("did you mean 'comm'"));
  CHECK_THAT(run({"script", "-F", "addr"}).err, Contains("the samples have no 'addr'"));
  CHECK_THAT(output({"script", "--header"}),
             Contains("# hostname : box") && Contains("name = sched:wake") && Contains("pid=-6"));
  CHECK_THAT(output({"script", "-D"}), Contains("PERF_RECORD_COMM: cat:100/100") &&
                                           Contains("PERF_RECORD_FORK(100:101):(100:100)"));
}

TEST_CASE("the names that a tracepoint prints for a number serve in keys and conditions") {
  Recording recording;
  const int drop = recording.tracepoint(
      "skb:drop", "u32 reason",
      R"x("%s", __print_symbolic(REC->reason, {1, "NOT_SPECIFIED"}, {2, "NO_SOCKET"}))x");
  for (const std::int64_t reason : {2, 1, 2, 9}) recording.sample(drop, {1, 7, 0, {reason}});
  CHECK(recording.output({"script", "-F", "trace", "--where", "reason == NO_SOCKET"}) ==
        "NO_SOCKET\nNO_SOCKET\n");
  CHECK_THAT(recording.output({"report", "--stdio", "--sort", "reason"}),
             Contains("50.00%  NO_SOCKET") && Contains("25.00%  9"));
  CHECK_THAT(recording.output({"script", "--format", "json"}), Contains(R"({"reason":2})"));
}

TEST_CASE("a long text is whole and in order, though a second thread prints part of it") {
  Recording recording;
  const int read = recording.probe("probe:read", "s64 count; __data_loc char[] name",
                                   R"("count=%Ld name=\"%s\"", REC->count, __get_str(name))");
  const int call = recording.tracepoint("irq:call", "void * to", R"("to=%ps", REC->to)");
  recording.kernel({"first", "second"});
  std::string expected;
  for (std::int64_t index = 1; index <= 50'000; ++index) {
    const auto time = static_cast<std::uint64_t>(index) * 100'000;
    expected += fmt::format("{:5}.{:06}: ", index / 10'000, index % 10'000 * 100);
    if (index % 7 != 0) {
      const std::string name(index % 40, 'x');
      recording.sample(read, {time, 7, 0, {0xf0, index, name + "."}});
      expected += fmt::format("(f0) count={} name=\"{}.\"\n", index, name);
    } else {
      const char* function = index % 2 == 0 ? "first" : "second";
      recording.sample(call, {time, 7, 0, {static_cast<std::int64_t>(recording.at(function))}});
      expected += fmt::format("to={}\n", function);
    }
  }
  CHECK((recording.output({"script", "-F", "time,trace"}) == expected));
  std::string with_periods;
  for (const std::string_view line : base::lines(expected)) {
    const std::size_t time_end = line.find(": ") + 2;
    with_periods += fmt::format("{}{:10} {}\n", line.substr(0, time_end), 1, line.substr(time_end));
  }
  CHECK((recording.output({"script", "-F", "time,period,trace"}) == with_periods));
  const Outcome full = run({"sh", "-c", R"("$0" script -i "$1" >/dev/full)", built_tool("ktrace"),
                            recording.folder().write("long.data", recording.file())});
  CHECK(full.status == 1);
  CHECK_THAT(full.err, Contains("No space left"));
}

TEST_CASE("a second thread finds the payloads and the threads' names that the first has passed") {
  // More threads than the printer remembers, and more pieces of the file than a batch may hold.
  constexpr int kThreads = 3000;
  constexpr int kSamples = 40'000;
  Recording recording;
  const int read = recording.tracepoint("fs:read", "s64 count; s64 rest; char unshown[400]",
                                        R"("count=%Ld", REC->count)");
  std::string all;
  std::string few;
  for (int index = 1; index <= kSamples; ++index) {
    const int tid = 1000 + index % kThreads;
    const auto time = static_cast<std::uint64_t>(index) * 1000;
    const std::string name = fmt::format("task{}", index);
    recording.comm(tid, name, time - 1);
    recording.sample(read, {time, tid, 0, {index, index % 9, "x"}});
    const std::string line = fmt::format("{:>16} {:5} count={}\n", name, tid, index);
    all += line;
    if (index % 9 == 0) few += line;
  }
  const std::string path = recording.folder().write("long.data", recording.file());
  const auto printed = [&](Words command, const Words& flags, const std::string& input = {}) {
    command.insert(command.end(), {built_tool("ktrace"), "script", "-F", "comm,tid,trace"});
    command.insert(command.end(), flags.begin(), flags.end());
    return run(command, input).out;
  };
  CHECK((printed({}, {"-i", path}) == all));
  CHECK((printed({}, {"-i", path, "--where", "rest == 0"}) == few));
  CHECK((printed({}, {"-i", "-"}, recording.pipe()) == all));
  CHECK((printed({"taskset", "-c", std::to_string(::sched_getcpu())}, {"-i", path}) == all));
}

TEST_CASE_METHOD(Reads, "JSON and CSV keep true values") {
  lost(574, 5'000'000'000);
  const Words json = squeezed(output({"script", "--format", "json"}));
  REQUIRE(json.size() == 5);
  CHECK(json[0] ==
        R"({"time":1000001999,"cpu":0,"pid":100,"tid":100,"comm":"cat","event":"probe:read",)"
        R"("fields":{"retval":-22,"file":"0xfffffffffffff000","name":"passwd","tag":[1,2]}})");
  CHECK_THAT(json[2], Contains(R"("name":null)"));
  CHECK(json[4] == R"({"time":5000000000,"cpu":0,"lost":574})");
  CHECK(squeezed(output({"script", "--format", "csv", "-c", "dd"})) ==
        Words{"time,cpu,pid,tid,comm,event,retval,file,name,tag,fields.pid,state",
              R"(3000000000,1,200,200,dd,probe:read,32,0x10,,"[5,6]",,)",
              "4000000000,2,200,200,dd,sched:wake,,,,,-6,3"});
}

TEST_CASE_METHOD(Reads, "the final count of losses adds only what the rings did not report") {
  lost(5, 5'000'000'000);
  record(PERF_RECORD_LOST_SAMPLES, Bytes().u64(8).u64(0).u64(0).u64(0).u64(100).bytes);
  const Outcome outcome = run({"script", "--format", "json"});
  CHECK_THAT(outcome.out, Contains(R"("lost":5})") && Contains(R"("lost":3})"));
  CHECK_THAT(outcome.err, Contains("lost 8 events"));
}

TEST_CASE_METHOD(Reads, "samples are selected by thread, CPU and time") {
  CHECK(selected({"-c", "cat"}) == "12");
  CHECK(selected({"--tid", "101, 200"}) == "234");
  CHECK(selected({"-C", "0,2-3"}) == "14");
  CHECK(selected({"--time", "1.5,3"}) == "23");
  CHECK(selected({"--time", ",1.1 3.5,"}) == "14");
  CHECK(run({"script", "--time", "3,1"}).status == 2);
}

TEST_CASE_METHOD(Reads, "a condition works on true values") {
  const auto [condition, seconds] = GENERATE(table<std::string, std::string>({
      {"retval < 0", "1"},
      {" $retval==-EINVAL\r\n", "1"},
      {"retval == -SIGKILL - SIGPIPE", "1"},
      {"file > 0x8000000000000000", "1"},
      {"file > -1", "123"},
      {"!(retval < 0)", "23"},
      {"retval < 0 or state & 2 == 2", "14"},
      {"name ~ \"*.conf\" && comm == 'cat'", "2"},
      {"name != \"passwd\"", "2"},
      {"tag[0] + tag[1] * 2 == 11", "2"},
      {"tag[2] == 0 || retval / 0 == 0", ""},
      {"pid == 200", "3"},
      {"$pid == 200 && event !~ 'probe:*'", "4"},
      {"time >= 3s && 1 << cpu == 0b100", "4"},
  }));
  CAPTURE(condition);
  CHECK(selected({"--where", condition}) == seconds);
}

TEST_CASE_METHOD(Reads, "several conditions must all hold") {
  CHECK(selected({"--where", "time < 2s || time >= 3s", "--where", "file > -1"}) == "13");
}

TEST_CASE_METHOD(Recording, "an errno without its minus draws a warning beside a result") {
  tracepoint("syscalls:sys_exit_read", "int ret; int sk_err", R"("%d", REC->ret)");
  sample(0, {1'000'000'000, 100, 0, {-2, 2}});
  const auto warning_for = [&](const char* condition) {
    const Outcome outcome = run({"script", "--where", condition});
    CHECK(outcome.status == 0);
    return outcome.err;
  };
  CHECK_THAT(warning_for("ret == ENOENT"), Contains("did you mean '-ENOENT'"));
  CHECK_THAT(warning_for("EAGAIN != ret"), Contains("did you mean '-EAGAIN'"));
  CHECK(warning_for("ret == -ENOENT && -ret == ENOENT && sk_err == ENOENT").empty());
}

TEST_CASE_METHOD(Reads, "a bad condition is refused before any output") {
  const auto [condition, message] = GENERATE(table<std::string, std::string>({
      {"retvl < 0", "did you mean 'retval'"},
      {"retval <", "expected a field"},
      {"(retval", "expected ')'"},
      {"name == \"x", "closing quote"},
      {"1 < retval < 5", "the end of the condition"},
      {"name > 3", "3 is a number, where text is needed"},
      {"name + 1", "name is text"},
      {"tag == 1", "is an array"},
      {"retval == 010", "octal"},
      {"retval == 99999999999999999999", "64-bit"},
      {std::string(100, '(') + "1", "nests over 64"},
      {std::string(9000, ' '), "the limit is 8192"},
  }));
  const Outcome outcome = run({"script", "--where", condition});
  CHECK(outcome.status == 1);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, Contains(message));
}

TEST_CASE("a char array that its format prints as bytes does not end at a NUL") {
  using namespace std::string_literals;
  Recording recording;
  recording.tracepoint("test:a", "char mac[6]; char sum[3]; char name[4]",
                       R"("%pM %s %s", REC->mac, __print_hex_str(REC->sum, 3), REC->name)");
  recording.sample(0, {.values = {"\0\1\2\3\4\xff"s, "a\0b"s, "a\0b"s}});
  CHECK_THAT(recording.output({"script", "--format", "json"}),
             Contains(R"({"mac":[0,1,2,3,4,255],"sum":[97,0,98],"name":"a"})"));
}

TEST_CASE("traced text stays text in every format") {
  Recording recording;
  recording.probe("probe:open", "__data_loc char[] name", R"x("name=\"%s\"", __get_str(name))x");
  recording.comm(7, "\x1b[2J");
  recording.sample(0, {.values = {1, "=a\"b\n\xff,"}});
  CHECK(squeezed(recording.output({"script", "-F", "comm,trace"})) ==
        Words{R"(\x1b[2J (1) name="=a\"b\n\xff,")"});
  CHECK_THAT(recording.output({"script", "--format", "json"}),
             Contains(R"("\u001b[2J")") && Contains(R"("=a\"b\n\\xff,")"));
  CHECK_THAT(recording.output({"script", "--format", "csv"}),
             Contains(R"("\x1b[2J",probe:open,"'=a""b\n\xff,")"));
}

TEST_CASE("stacks have the names that were right at the time") {
  Recording recording;
  recording.with_stacks();
  recording.counter();
  recording.kernel({"vfs_read", "ksys_read"});
  recording.comm(7, "cat");
  recording.mmap(7, 0x1000, 0x3000, 0, "/none/old", {}, 1);
  std::vector<std::uint64_t> stack = recording.stack({"vfs_read", "ksys_read"});
  stack.insert(stack.end(), {PERF_CONTEXT_USER, 0x2010, 0x3010});
  recording.sample(0, {.time = 2, .stack = stack});
  recording.mmap(7, 0x2000, 0x1000, 0x5000, "/none/new", {}, 3);
  recording.fork(8, 7, 4);
  recording.sample(0, {.time = 5, .tid = 8, .stack = stack});
  const Words kernel{"ffffffff81000110 vfs_read+0x10 ([kernel.kallsyms])",
                     "ffffffff81000210 ksys_read+0x10 ([kernel.kallsyms])"};
  CHECK(squeezed(recording.output({"script", "-F", "comm,ip,sym,symoff,dso"})) ==
        Words{"cat", kernel[0], kernel[1], "1010 [unknown] (/none/old)",
              "2010 [unknown] (/none/old)", "cat", kernel[0], kernel[1],
              "5010 [unknown] (/none/new)", "2010 [unknown] (/none/old)"});
  CHECK_THAT(
      recording.output({"script", "--format", "json", "--max-stack", "1"}),
      Contains(
          R"("stack":[{"ip":"0xffffffff81000110","symbol":"vfs_read","offset":16,"dso":"[kernel.kallsyms]"}]})"));
}

TEST_CASE_METHOD(Reads, "a closed pipe ends the output quietly") {
  for (int count = 0; count < 5000; ++count) sample(1, {5'000'000'000});
  const std::string path = folder().write("perf.data", file());
  const Outcome outcome =
      tests::run({"sh", "-c", R"(trap '' PIPE; "$0" script -i "$1" | head -n 1)", KTRACE, path});
  CHECK(squeezed(outcome.out).size() == 1);
  CHECK(outcome.err.empty());
}

TEST_CASE_METHOD(Reads, "Python handlers get perf's arguments") {
  const Outcome outcome = handle("sum.py", R"(
import json, os, sys
sys.path.append(os.environ['PERF_EXEC_PATH'] + '/scripts/python/Perf-Trace-Util/lib/Perf/Trace')
from perf_trace_context import *
from Core import *
from Util import *
total = 0
def probe__read(name, context, cpu, secs, ns, pid, comm, chain, ip, retval, file, path, tag, whole):
    global total
    total += retval
    print(comm, pid, nsecs(secs, ns), path, list(tag), whole['sample']['pid'], common_pc(context))
def trace_unhandled(name, context, fields):
    print(name, fields['pid'], fields['common_cpu'], flag_str(name, 'state', fields['state']))
def trace_end():
    print(json.dumps(total), strerror(-22))
)");
  CHECK(outcome.err == "");
  CHECK(squeezed(outcome.out) ==
        Words{"cat 100 1000001999 passwd [1, 2] 100 2", "cat 101 2000000000 a.conf [3, 4] 100 2",
              "dd 200 3000000000 None [5, 6] 200 2", "sched__wake -6 2 S | D", "20 EINVAL"});
}

TEST_CASE_METHOD(Reads, "Perl handlers get perf's arguments") {
  const Outcome outcome = handle("sum.pl", R"(
use strict;
use List::Util 'sum';
use Perf::Trace::Core;
use Perf::Trace::Context;
use Perf::Trace::Util;
my @results;
sub probe::read { push @results, $_[9] }
sub sched::wake {
    my ($name, $context, $cpu, $secs, $ns, $pid, $comm, $chain, $woken, $state) = @_;
    print join(' ', $comm, nsecs($secs, $ns), $woken, flag_str($name, 'state', $state), common_pc($context)), "\n";
}
sub trace_end { print sum(@results), "\n" }
)");
  CHECK(outcome.err == "");
  CHECK(squeezed(outcome.out) == Words{"dd 4000000000 -6 S | D 2", "20"});
}

TEST_CASE_METHOD(Reads, "a handler that fails shows where, and one that exits keeps its output") {
  const auto [name, script, status,
              message] = GENERATE(table<std::string, std::string, int, std::string>({
      {"a.py", "def trace_unhandled(*_):\n    print('seen')\n    1 / 0\n", 1, "a.py\", line 3"},
      {"a.py", "import sys\ndef trace_unhandled(*_):\n    print('seen')\n    sys.exit(3)\n", 3, ""},
      {"a.pl", "sub trace_unhandled { print qq(seen\\n);\n die 'broken' }", 1, "a.pl line 2"},
      {"a.pl", "sub trace_unhandled { print qq(seen\\n); exit 3 }", 3, ""},
  }));
  const Outcome outcome = handle(name, script);
  CHECK(outcome.status == status);
  CHECK(outcome.out == "seen\n");
  CHECK_THAT(outcome.err, Contains(message));
}

TEST_CASE_METHOD(Reads, "a skeleton runs as it is, and never replaces a script") {
  const auto [language, name] = GENERATE(
      table<std::string, std::string>({{"python", "perf-script.py"}, {"perl", "perf-script.pl"}}));
  tracepoint("test:keywords", "int from; int context", R"("%d", REC->from)");
  sample(2, {.time = 5'000'000'000, .values = {4, 5}});
  folder().write("perf.data", file());
  const Words generate{"env", "-C", folder().path(), KTRACE, "script", "-g", language};
  CHECK(tests::run(generate).status == 0);
  CHECK_THAT(output({"script", "-s", folder().path(name)}),
             Contains("retval=-22") && Contains("from_=4 context_=5"));
  CHECK_THAT(tests::run(generate).err, Contains("File exists"));
}

TEST_CASE_METHOD(Reads, "the bundled scripts are listed and run by name") {
  const int waking = tracepoint("sched:sched_waking", "char comm[16]", R"("%s", REC->comm)");
  const int read =
      tracepoint("syscalls:sys_exit_read", "int __syscall_nr; long ret", R"("%ld", REC->ret)");
  sample(waking, {5'000'000'000, 200, 0, {"sh"}});
  for (const int result : {5, 7, -9}) sample(read, {6'000'000'000, 200, 0, {0, result}});
  CHECK_THAT(ktrace({"script", "--list"}).out,
             Contains("failed-calls") && Contains("wakers") && Contains("io-by-command"));
  CHECK(squeezed(output({"script", "-s", "failed-calls"})) ==
        Words{"count command call error", "1 'cat' read EINVAL", "1 'dd' read EBADF"});
  CHECK(squeezed(output({"script", "-s", "wakers"})).back() == "1 'dd' 'sh'");
  CHECK(squeezed(output({"script", "-s", "io-by-command"})).back() == "12 0 dd");
}

TEST_CASE_METHOD(Reads, "tasks, maps and switches are shown when asked for") {
  mmap(200, 0x1000, 0x2000, 0, "/bin/d\nd", "\xab\xcd", 5'000'000'000);
  // dd is preempted on CPU 3 by thread 101.
  record(PERF_RECORD_SWITCH_CPU_WIDE,
         Bytes().u32(100).u32(101).u32(200).u32(200).u64(6'000'000'000).u64(3).u64(100).bytes,
         PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
  const auto shown = [&](const std::string& flag) {
    return squeezed(output({"script", "-F", "comm,misc", "--time", "9,", flag}));
  };
  CHECK(shown("--show-task-events") == Words{"cat PERF_RECORD_COMM: cat:100/100",
                                             "cat PERF_RECORD_FORK(100:101):(100:100)",
                                             "dd PERF_RECORD_COMM: dd:200/200"});
  CHECK(shown("--show-mmap-events") ==
        Words{R"(dd U PERF_RECORD_MMAP2 200/200: [0x1000(0x2000) @ 0 <abcd>]: r-xp /bin/d\nd)"});
  CHECK(shown("--show-switch-events") ==
        Words{"dd Sp PERF_RECORD_SWITCH_CPU_WIDE OUT preempt next pid/tid: 100/101"});
  const std::string script =
      folder().write("switches", "def context_switch(*words): print(*words)");
  CHECK(output({"script", "-s", "python:" + script}) ==
        "6000000000 3 200 200 100 101 -1 True True 0 -1\n");
}

TEST_CASE("registers and branches are printed, and given to Python") {
  Recording recording(GENERATE(std::endian::little, std::endian::big));
  recording.with_cpu_state();
  recording.counter();
  recording.kernel({"caller", "callee"});
  recording.sample(0, {.branches = {{recording.at("caller"), recording.at("callee", 0), 9}},
                       .registers = {0x11, 0x22}});
  CHECK(recording.output({"script", "-F", "iregs,brstack"}) ==
        " ABI:2    AX:0x11    IP:0x22  0xffffffff81000110/0xffffffff81000200/M/-/-/9/CALL \n");
  CHECK(recording.output({"script", "-F", "brstacksym"}) ==
        "caller+0x10/callee+0x0/M/-/-/9/CALL \n");
  const std::string script = recording.folder().write("a.py", R"(
def process_event(whole):
    print(whole['iregs'].split(), whole['brstack'][0]['cycles'], whole['brstacksym'][0]['to'])
)");
  CHECK(recording.output({"script", "-s", script}) == "['AX:0x11', 'IP:0x22'] 9 callee+0x0\n");
}

TEST_CASE("a return whose stack ends at the trampoline has its caller, and a warning") {
  Recording recording;
  recording.with_stacks();
  recording.tracepoint("probe:back", "unsigned long __probe_func; unsigned long __probe_ret_ip",
                       R"x("(%lx <- %lx)", REC->__probe_func, REC->__probe_ret_ip)x");
  recording.kernel({"kretprobe_trampoline", "ksys_read", "ksys_pread64"});
  for (const char* caller : {"ksys_read", "ksys_pread64"}) {
    recording.sample(0, {.values = {0, static_cast<std::int64_t>(recording.at(caller))},
                         .stack = recording.stack({"kretprobe_trampoline"})});
  }
  const Outcome outcome = recording.run({"export", "--to", "folded"});
  CHECK(squeezed(outcome.out) == Words{":7;ksys_pread64_[k] 1", ":7;ksys_read_[k] 1"});
  CHECK_THAT(outcome.err, Contains("some stacks lack callers"));
}

TEST_CASE("the kernel's init code is named though it lies beyond the kernel's map") {
  Recording recording;
  recording.counter();
  recording.kernel({"schedule", "start_kernel"}, 0x200);
  for (const std::uint64_t ip : {recording.at("start_kernel"), Recording::kKernel + 0x100000})
    recording.sample(0, {.ip = ip});
  CHECK(squeezed(recording.output({"script", "-F", "ip,sym"})) ==
        Words{"ffffffff81000210 start_kernel", "ffffffff81100000 [unknown]"});
}

TEST_CASE("a format that libtraceevent would garble is printed as fields") {
  Recording recording;
  recording.tracepoint("test:mixed", "u8 ip[4]; int n",
                       R"("%c %pI4", REC->n ? 'S' : ' ', REC->ip)");
  recording.sample(0, {.values = {"\1\2\3\4", -1}});
  CHECK(recording.output({"script", "-F", "trace"}) == "ip={1,2,3,4} n=-1\n");
}

}  // namespace
}  // namespace tests
