#include <fmt/core.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include <filesystem>

#include "arch/listing.h"
#include "base/file.h"
#include "base/text.h"
#include "elf/symbols.h"
#include "tests/support/terminal.h"
#include "tests/trace/recording.h"

namespace tests {
namespace {

/// The lines of a report that are no comments.
Words rows(const std::string& text) {
  Words lines = squeezed(text);
  std::erase_if(lines, [](const std::string& line) { return line[0] == '#' || line == "|"; });
  return lines;
}

/// Ten samples: cat has five in copy under read and two in read itself; dd has three in copy under
/// a write that recurses.
struct Work : Recording {
  Work() {
    with_stacks();
    counter();
    kernel({"entry", "sys_read", "sys_write", "copy"});
    comm(100, "cat");
    comm(200, "dd");
    add(5, 100, {"copy", "sys_read", "entry"});
    add(2, 100, {"sys_read", "entry"});
    add(3, 200, {"copy", "sys_write", "sys_write", "entry"});
  }

  void add(int count, int tid, const Words& functions) {
    for (int index = 0; index < count; ++index) {
      sample(
          0,
          {.time = ++now, .tid = tid, .cpu = tid / 100, .period = 1000, .stack = stack(functions)});
    }
  }

  Words report(Words flags) {
    flags.insert(flags.begin(), "report");
    return rows(output(flags));
  }

  std::uint64_t now = 0;
};

/// Where a function of hot.c lies once the program is loaded at 0x400000.
std::uint64_t loaded(const char* function) {
  const elf::File file(HOT_PROGRAM);
  return 0x400000 +
         *file.offset_of(*elf::SymbolTable(elf::read_symbols(file)).address_of(function));
}

/// Samples in that program.
struct Program : Recording {
  explicit Program(bool is_same_build = true, const char* path = HOT_PROGRAM) {
    const elf::File file(path);
    std::string id;
    for (std::size_t at = 0; at < file.build_id().size(); at += 2) {
      id += static_cast<char>(*base::parse_integer<int>(file.build_id().substr(at, 2), 16) ^
                              (is_same_build ? 0 : 1));
    }
    with_stacks();
    counter();
    comm(7, "hot");
    mmap(7, 0x400000, 0x10000, 0, path, id);
    for (const char* function : {"hot", "hot", "hot", "main"}) {
      sample(0, {.stack = {PERF_CONTEXT_USER, loaded(function)}, .mode = PERF_RECORD_MISC_USER});
    }
  }
};

TEST_CASE_METHOD(Work, "a report gives each row its share") {
  CHECK(report({"--no-children", "-g", "none", "-n", "--show-total-period"}) ==
        Words{"50.00% 5 5000 cat [kernel.kallsyms] [k] copy",
              "30.00% 3 3000 dd [kernel.kallsyms] [k] copy",
              "20.00% 2 2000 cat [kernel.kallsyms] [k] sys_read"});
  CHECK(report({"-s", "sym", "-g", "none"}) ==
        Words{"100.00% 0.00% [k] entry", "80.00% 80.00% [k] copy", "70.00% 20.00% [k] sys_read",
              "30.00% 0.00% [k] sys_write"});
  CHECK(report({"-s", "pid, cpu", "--no-children", "-g", "none"}) ==
        Words{"70.00% 100:cat 001", "30.00% 200:dd 002"});
}

TEST_CASE_METHOD(Work, "filters keep the shares of all samples, unless asked otherwise") {
  const auto only = [&](Words flags) {
    flags.insert(flags.end(), {"-s", "sym", "--no-children", "-g", "none"});
    return report(flags);
  };
  CHECK(only({"-c", "dd"}) == Words{"30.00% [k] copy"});
  CHECK(only({"-c", "dd", "--percentage", "relative"}) == Words{"100.00% [k] copy"});
  CHECK(only({"-S", "sys_read"}) == Words{"20.00% [k] sys_read"});
  CHECK(only({"-C", "2"}) == Words{"100.00% [k] copy"});
  CHECK(only({"--percent-limit", "50"}) == Words{"80.00% [k] copy"});
  CHECK(only({"-p", "write$"}) == Words{"50.00% [k] copy [other]", "30.00% [k] copy sys_write",
                                        "20.00% [k] sys_read [other]"});
  CHECK(only({"-p", "write$", "-x"}) == Words{"30.00% [k] copy sys_write"});
  sample(0, {.time = 99, .ip = 0x1234, .period = 10000});
  CHECK(only({}).front() == "50.00% [k] 0x0000000000001234");
  CHECK(only({"-U"}).front() == "40.00% [k] copy");
}

TEST_CASE_METHOD(Work, "call graphs come in each shape and order") {
  const auto graph = [&](const std::string& how) {
    return report({"-s", "sym", "--no-children", "-S", "copy", "-g", how});
  };
  CHECK(graph("graph") == Words{"80.00% [k] copy", "---copy", "|--50.00%--sys_read", "| entry",
                                "--30.00%--sys_write", "sys_write", "entry"});
  CHECK(graph("fractal,50") == Words{"80.00% [k] copy", "---copy", "--62.50%--sys_read", "entry"});
  CHECK(graph("flat,40") == Words{"80.00% [k] copy", "50.00%", "copy", "sys_read", "entry"});
  CHECK(graph("folded,caller,count") ==
        Words{"80.00% [k] copy", "5 entry;sys_read;copy", "3 entry;sys_write;sys_write;copy"});
  CHECK(report({"-s", "sym", "-S", "sys_write", "-g", "folded"}) ==
        Words{"30.00% 0.00% [k] sys_write", "30.00% sys_write;sys_write;copy"});
}

TEST_CASE_METHOD(Work, "a report in JSON has the figures and the losses") {
  lost(4, 50);
  CHECK(
      output({"report", "--format", "json", "-s", "comm,tid", "-c", "dd", "--no-children",
              "--max-stack", "1"}) ==
      R"({"lost":4,"events":[{"event":"cpu-clock","samples":10,"period":10000,"rows":[{"comm":"dd","tid":200,)"
      R"("percent":30.0000,"samples":3,"period":3000,"calls":[{"symbol":"copy","percent":30.0000,"samples":3,)"
      R"("period":3000,"calls":[]}]}]}]})"
      "\n");
  CHECK_THAT(output({"report"}), Contains("Total Lost Samples: 4"));
}

TEST_CASE("each event has its own table, which can be sorted by a field") {
  Recording recording;
  recording.tracepoint("test:a", "int retval", R"("%d", REC->retval)");
  recording.counter();
  for (const int retval : {-22, 0, -22, -22}) recording.sample(0, {.values = {retval}});
  recording.sample(1, {});
  CHECK(rows(recording.output({"report", "--sort", "retval"})) ==
        Words{"75.00% -22", "25.00% 0", "100.00%"});
  CHECK_THAT(recording.run({"report", "--sort", "retvl"}).err, Contains("did you mean 'retval'"));
  CHECK_THAT(recording.run({"report", "-p", "("}).err, Contains("not a regular expression"));
  CHECK(recording.run({"report", "-g", "round"}).status == 2);
}

TEST_CASE("a field has the same type in the JSON of a report or a diff as in a sample's") {
  Recording recording;
  recording.tracepoint("test:a", "__data_loc char[] name; u64 size; u8 pair[2]", R"("")");
  recording.sample(0, {.values = {"123", -1, "\1\2"}});
  const std::string fields = R"("name":"123","size":18446744073709551615,"pair":[1,2])";
  CHECK_THAT(recording.output({"report", "-s", "name,size,pair", "--format", "json"}),
             Contains(fields));
  const std::string path = recording.folder().path("perf.data");
  CHECK_THAT(ktrace({"diff", path, path, "-s", "name,size,pair", "--format", "json"}).out,
             Contains(fields));
}

TEST_CASE("a recording without samples says so, and the threads' counts are summed over CPUs") {
  Recording recording;
  recording.counter();
  recording.comm(7, "cat");
  CHECK_THAT(recording.run({"report"}).err, Contains("has no samples"));
  for (const int count : {40, 2})
    recording.record(PERF_RECORD_READ,
                     Bytes().u32(7).u32(8).u64(count).u64(0).u64(0).u64(0).u64(100).bytes);
  CHECK(squeezed(recording.output({"report", "-T"})).back() == "7 8 cpu-clock 42");
}

TEST_CASE("a program's symbols, lines and inlined frames come from the same build only") {
  Program program;
  CHECK(rows(program.output({"report", "-s", "dso,sym,srcline", "--no-children", "-g", "none"}))
            .front() == "75.00% hot [.] hot hot.c:3");
  CHECK(rows(program.output({"report", "-s", "sym", "--inline", "--no-children", "-g", "folded"}))
            .at(1) == "75.00% inner (inlined);hot");
  const Outcome other = Program(false).run({"report"});
  CHECK_THAT(other.out, !Contains("[.] hot"));
  CHECK_THAT(other.err, Contains("is not the build that was recorded"));
}

TEST_CASE("each frame has the line of the call in its own function") {
  const elf::File file(HOT_PROGRAM);
  const elf::Symbol relay = elf::SymbolTable(elf::read_symbols(file)).named("relay").at(0);
  std::uint64_t return_address = 0;
  for (const auto& each :
       arch::list_instructions(file, {relay.address, relay.address + relay.size})) {
    if (each.text.starts_with("call"))
      return_address = loaded("relay") + each.end() - relay.address;
  }
  Program program;
  program.sample(0, {.time = 9,
                     .tid = 7,
                     .cpu = 1,
                     .stack = {PERF_CONTEXT_USER, loaded("hot"), return_address},
                     .mode = PERF_RECORD_MISC_USER});
  Words lines = squeezed(program.output({"script", "-C", "1", "--inline", "-F", "ip,sym,srcline"}));
  for (std::string& line : lines) {
    if (!line.starts_with("hot.c")) line.erase(0, line.find(' ') + 1);  // The address.
  }
  CHECK(lines == Words{"inner", "hot.c:3 (inlined)", "hot", "hot.c:7", "pass_on",
                       "hot.c:17 (inlined)", "relay", "hot.c:21"});
}

TEST_CASE("a system call's body has its 64-bit name, and a section's mark names no function") {
  Recording recording;
  recording.counter();
  recording.kernel({});
  recording.folder().write("aliases",
                           "1000 T _text\n1100 T __x64_sys_getppid\n1100 T __ia32_sys_getppid\n"
                           "1200 T _raw_spin_lock\n1200 T __lock_text_start\n1300 T last\n");
  recording.sample(0, {.ip = Recording::kKernel + 0x110});
  recording.sample(0, {.ip = Recording::kKernel + 0x210});
  CHECK(rows(recording.output(
            {"report", "-s", "sym", "--kallsyms", recording.folder().path("aliases")})) ==
        Words{"50.00% [k] __x64_sys_getppid", "50.00% [k] _raw_spin_lock"});
}

TEST_CASE("a module's variables are named wherever they lie, and the memory past them is not") {
  Recording recording;
  recording.tracepoint("test:a", "void * ops", R"("%pS", REC->ops)");
  recording.mmap(-1, 0xffffffffc0000000, 0x3000, 0, "[tun]");
  const std::string symbols = recording.folder().write(
      "symbols",
      "ffffffffbfff0000 t tun_init\t[tun]\n"
      "ffffffffc0000010 t tun_open\t[tun]\nffffffffc0400100 r tun_fops\t[tun]\n"
      "ffffffffc0800000 d tun_miscdev\t[tun]\n");
  for (const std::uint64_t address : {0xffffffffc0400108, 0xffffffffc0600000}) {
    recording.sample(0, {.values = {static_cast<std::int64_t>(address)}});
  }
  CHECK(squeezed(recording.output({"script", "-F", "trace", "--kallsyms", symbols})) ==
        Words{"tun_fops+0x8", "0xffffffffc0600000"});
}

TEST_CASE("guests, hypervisors, modules and JIT code are told apart") {
  Recording recording;
  recording.with_stacks();
  recording.counter();
  recording.kernel({"host"});
  const int pid = 5'000'000 + ::getpid() % 100'000 * 100;  // Above any real one.
  const std::string map = fmt::format("/tmp/perf-{}.map", pid);
  base::replace_file(map, "7000 20 Main.loop (int)\r\n");
  recording.mmap(pid, 0x7000, 0x1000, 0, "//anon");
  recording.mmap(-1, 0xffffffffc0000000, 0x1000, 0, "/none/nf-nat.ko.xz");
  recording.sample(0, {.tid = pid,
                       .stack = {PERF_CONTEXT_GUEST_KERNEL, 0x5010, PERF_CONTEXT_HV,
                                 recording.at("host"), PERF_CONTEXT_KERNEL, 0xffffffffc0000020,
                                 recording.at("host"), PERF_CONTEXT_USER, 0x7004},
                       .mode = PERF_RECORD_MISC_GUEST_KERNEL});
  const std::string guest = recording.folder().write("guest", "5000 T in_guest\n");
  const Words found =
      rows(recording.output({"report", "-s", "dso,sym", "-g", "none", "--guestkallsyms", guest}));
  std::filesystem::remove(map);
  CHECK_THAT(found, Catch::Matchers::UnorderedEquals(
                        Words{"100.00% 100.00% [guest.kernel.kallsyms] [g] in_guest",
                              "100.00% 0.00% [unknown] [H] 0xffffffff81000110",
                              "100.00% 0.00% [nf_nat] [k] 0x0000000000000020",
                              "100.00% 0.00% [kernel.kallsyms] [k] host",
                              fmt::format("100.00% 0.00% [JIT] tid {} [.] Main.loop (int)", pid)}));
}

TEST_CASE("annotate shows the hot line with its code, and how to probe it") {
  Program program;
  const std::string text = program.output({"annotate", "hot"});
  CHECK_THAT(squeezed(text).at(3),
             Catch::Matchers::Matches(R"(100.00% .*hot.c:3 \*counter \+= 7; // The hot line.)"));
  CHECK_THAT(squeezed(text).at(4), Catch::Matchers::StartsWith("100.00% 0x0:"));
  CHECK_THAT(text, Contains("kprobe add -x '" HOT_PROGRAM "'") && Contains("hot.c:7'") &&
                       Contains("ret") && !Contains("main in"));
  CHECK(squeezed(program.output({"annotate", "--dsos", "hot", "--format", "json"})).size() == 2);
  CHECK_THAT(program.run({"annotate", "mian"}).err, Contains("did you mean 'main'"));
  CHECK_THAT(Work().run({"annotate", "copy"}).err, Contains("-k VMLINUX"));
}

#ifdef __x86_64__
TEST_CASE("annotate shows x86 code in either syntax") {
  Program program;
  CHECK_THAT(program.output({"annotate", "hot", "-M", "att"}), Contains("(%rdi)"));
  CHECK_THAT(program.output({"annotate", "hot", "-M", "intel"}), Contains("ptr [rdi]"));
  CHECK(program.output({"annotate", "hot"}) == program.output({"annotate", "hot", "-Mintel"}));
  CHECK(program.run({"annotate", "hot", "-M", "motorola"}).status == 2);
}
#endif

TEST_CASE("annotate passes over source that was edited since the build") {
  Program program;
  const std::string edited =
      program.folder().write("hot.c", "// Two new\n// lines.\n" + base::read_file(HOT_SOURCE));
  const std::string text = program.output({"annotate", "hot", "--source", program.folder().path()});
  CHECK_THAT(text, Contains("hot.c:3  *counter += 7;"));  // From where it was built.

  // This build's source is gone from there.
  Program moved(true, MOVED_PROGRAM);
  const Outcome outcome = moved.run({"annotate", "hot", "--source", program.folder().path()});
  CHECK_THAT(outcome.out, Contains("hot.c:3\n"));
  CHECK_THAT(outcome.err, Contains(edited + " is not the version"));
}

TEST_CASE_METHOD(Work, "diff puts the largest change first") {
  const std::string before = folder().write("before", file());
  add(10, 100, {"entry"});
  const Outcome outcome = ktrace({"diff", before, folder().write("after", file()), "-s", "sym",
                                  "--kallsyms", folder().path("kallsyms")});
  CHECK(rows(outcome.out) == Words{"Baseline After Delta Symbol", "50.00% +50.00% [k] entry",
                                   "80.00% 40.00% -40.00% [k] copy",
                                   "20.00% 10.00% -10.00% [k] sys_read"});
}

TEST_CASE_METHOD(Work, "stacks are exported folded, and as a picture in which names stay text") {
  CHECK(squeezed(output({"export", "--to", "folded"})) ==
        Words{"cat;entry_[k];sys_read_[k] 2", "cat;entry_[k];sys_read_[k];copy_[k] 5",
              "dd;entry_[k];sys_write_[k];sys_write_[k];copy_[k] 3"});
  comm(300, "<b>&;\x1b", 20);
  now = 20;
  add(10, 300, {"entry"});
  output({"export", "--to", "flamegraph", "-o", folder().path("flame.svg")});
  CHECK_THAT(base::read_file(folder().path("flame.svg")),
             Contains("<title>sys_read (7, 35.00%)") &&
                 Contains(R"(<title>&#60;b&#62;&#38;:\x1b (10, 50.00%))"));
}

TEST_CASE("Perfetto gets a slice for each call that is paired, and an instant for the rest") {
  Recording recording;
  recording.probe("probe:f", "u32 n", R"("n=%u", REC->n)");
  recording.probe("probe:f__return", "s32 retval", R"("retval=%d", REC->retval)");
  recording.sample(1, {500, 7, 0, {0, 9}});
  recording.sample(0, {1000, 7, 0, {0, 1}});
  recording.sample(0, {2000, 7, 0, {0, 2}});
  recording.sample(0, {2100, 8, 0, {0, 3}});
  recording.sample(1, {2500, 7, 1, {0, -2}});
  recording.sample(1, {4000, 7, 0, {0, -1}});
  CHECK_THAT(
      recording.output({"export", "--to", "perfetto"}),
      Contains(
          R"({"ph":"X","name":"probe:f","pid":7,"tid":7,"ts":2.000,"dur":0.500,"args":{"$cpu":0,"n":2,"return.$cpu":1,"return.retval":-2}})") &&
          Contains(R"("ts":1.000,"dur":3.000)") &&
          Contains(R"({"ph":"i","name":"probe:f","pid":8)") &&
          Contains(R"({"ph":"i","name":"probe:f__return")"));
}

TEST_CASE_METHOD(Work, "a folder of counts has the recording's counts and arcs") {
  const std::string counts = folder().path("counts");
  output({"export", "--to", "aggregate", "-o", counts});
  const auto from_counts = [&](Words flags) {
    flags.insert(flags.end(), {"-i", counts, "--kallsyms", folder().path("kallsyms")});
    return ktrace(flags);
  };
  CHECK(rows(from_counts({"report", "-n", "-g", "none", "--percent-limit", "1"}).out) ==
        report({"-n", "-g", "none", "--no-children"}));
  CHECK(rows(from_counts({"report", "-s", "sym", "-g", "folded,count"}).out) ==
        Words{"80.00% [k] copy", "5 copy;sys_read", "3 copy;sys_write", "20.00% [k] sys_read",
              "7 sys_read;entry", "0.00% [k] sys_write", "3 sys_write;entry",
              "3 sys_write;sys_write"});
  CHECK_THAT(from_counts({"report", "--time", "1,2"}).err, Contains("holds only counts"));
  CHECK_THAT(run({"export", "--to", "aggregate", "-o", counts}).err, Contains("File exists"));
}

TEST_CASE_METHOD(Work, "a folder of many files is written and read with at most 8 open") {
  for (int tid = 300; tid < 3000; tid += 100) add(1, tid, {"copy", "entry"});
  const Outcome outcome = tests::run(
      {"sh", "-c",
       R"(ulimit -n 8; "$0" export --to aggregate -i "$1" -o "$2" && "$0" report -i "$2")", KTRACE,
       folder().write("perf.data", file()), folder().path("counts")});
  CHECK_THAT(outcome.out, Contains("Samples: 37 "));
}

TEST_CASE("a folder of counts of version 1 is read, even with a line cut by a kill") {
  Scratch folder;
  folder.write("summary", "ktrace-aggregate 1\nrelease 6.1.0\nlost 2\n");
  folder.write("0.samples",
               "event cycles\ntask 5 -1 -1 my%20app\nimage file /none/app 00ff - 0\ncounts\n10 0 1 "
               "10\n10 0 2 20\n10 0 4");
  folder.write("1.samples",
               "event cycles\ntask 5 -1 -1 my%20app\nimage none - - - 0\ncounts\n99 0 1 10\n");
  const Words report{"report", "-n", "-s", "comm,dso", "-i", folder.path()};
  CHECK(rows(ktrace(report).out) == Words{"75.00% 3 my app app", "25.00% 1 my app [unknown]"});
  CHECK_THAT(ktrace({"export", "--to", "folded", "-i", folder.path()}).err,
             Contains("lost 2 events"));
  folder.write("2.samples", "event cycles\ntask five\n");
  CHECK_THAT(ktrace(report).err, Contains("2.samples is damaged in line 2"));
  folder.write("summary", "ktrace-aggregate 2\n");
  CHECK_THAT(ktrace(report).err, Contains("a later ktrace"));
}

TEST_CASE_METHOD(Work, "the browser unfolds, zooms, searches, and gives the terminal back") {
  Terminal terminal(fmt::format(
      R"('{}' report --no-children -i '{}' --kallsyms '{}'; echo "status $?"; stty -a; read line)",
      KTRACE, folder().write("perf.data", file()), folder().path("kallsyms")));
  terminal.expect(
      {}, Contains("Samples: 10 of event 'cpu-clock'") && Contains("30.00%") && !Contains("entry"));
  terminal.expect({"Down", "e"}, Contains("sys_write") && Contains("entry"));
  terminal.expect({"Enter"}, !Contains("sys_write"));
  terminal.expect({"t"}, Contains("Thread: dd(200)") && !Contains("cat"));
  terminal.expect({"d"}, Contains("Thread: dd(200), DSO: [kernel.kallsyms]"));
  terminal.expect({"Left", "Left"}, !Contains("Thread") && Contains("cat"));
  terminal.expect({"/", "reax", "BSpace", "d", "Enter"},
                  Contains("Search: read") && !Contains("copy"));
  terminal.expect({"a"}, Contains("is not at hand"));
  terminal.expect({"?"}, Contains("Zoom into"));
  terminal.tmux({"resize-window", "-x", "10", "-y", "2"});
  terminal.expect({"q"}, Contains("Samples"));
  terminal.tmux({"resize-window", "-x", "100", "-y", "30"});
  terminal.expect({"q"}, Contains("Leave?") && Contains("sys_read"));
  terminal.expect({"n"}, !Contains("Leave?"));
  terminal.expect({"q", "y"}, Contains("status 0") && Contains(" icanon") && Contains(" echo "));
}

}  // namespace
}  // namespace tests
