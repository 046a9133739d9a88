// print and writes.
#include <fmt/core.h>
#include <sys/stat.h>

#include "tests/kernel/live.h"

namespace tests {
namespace {

constexpr const char* kRatioFile = "/proc/sys/vm/overcommit_ratio";
constexpr const char* kRatio = "sysctl_overcommit_ratio";
constexpr const char* kTrapsTooEarly = "an arm64 watchpoint traps before the store";

std::string set_ratios(const std::string& numbers) {
  return fmt::format("for n in {}; do echo $n >{}; done", numbers, kRatioFile);
}

std::string refusal_of(const Words& arguments) {
  const Outcome outcome = run(joined({"ktrace"}, arguments));
  CHECK(outcome.status == 1);
  return outcome.err;
}

/// The text of the kernel's line that a write's object names.
std::string source_of(const Json& write) {
  const std::string file = write.at("file");
  const int line = write.at("line");
  return must({"kprobe", "lines", fmt::format("{}:{}-{}", file, line, line)}).out;
}

KERNEL_CASE("print reads numbers, strings and addresses, and marks a fault", "[memory]") {
  const TurnedSwitch ratio(kRatioFile, "37");
  const std::string release(base::trim(base::read_file("/proc/sys/kernel/osrelease")));
  const Words print = {"ktrace", "print", "init_uts_ns.name.release", kRatio,
                       "open=def_chr_fops.open none=init_task.mm->map_count"};
  CHECK(must(print).out == fmt::format("release = \"{}\"\n{} = 37\nopen = chrdev_open+0x0\n"
                                       "none = (fault)\n",
                                       release, kRatio));
  Json values = Json::parse(must(joined(print, {"--format=json"})).out);
  CHECK(values.erase("open") == 1);
  CHECK(values == Json{{"release", release}, {kRatio, 37}, {"none", nullptr}});
}

KERNEL_CASE("print finds a module's variable, and takes a cast with BTF alone", "[memory]") {
  SKIP_IF(!kernel_has_option("CONFIG_KALLSYMS_ALL"), "kallsyms has no variables");
  must({"modprobe", "tun"});
  CHECK(must({"ktrace", "print", "tun_miscdev.minor"}).out == "minor = 200\n");
  must({"rmmod", "tun"});
  CHECK_THAT(refusal_of({"print", "-m", "tun", "tun_miscdev.minor"}), Contains("is not loaded"));

  const Tmpfs hidden = hide_debuginfo();
  CHECK(must({"ktrace", "print", "((struct uts_namespace *)&init_uts_ns)->name.sysname"}).out ==
        "sysname = \"Linux\"\n");
}

KERNEL_CASE("print takes whole structs, paths and per-CPU variables, and decodes for people",
            "[memory]") {
  const Json values = Json::parse(
      must({"ktrace", "print", "--format=json", "init_uts_ns.name", "current->fs->root:path",
            "per_cpu_ptr(&runqueues, 1)->cpu", "current->comm"})
          .out);
  CHECK(values.at("name").at("sysname") == "Linux");
  CHECK(values.at("root") == "/");
  CHECK(values.at("cpu") == 1);
  CHECK(values.at("comm") == "ktrace");

  const std::string mode = "current->fs->root.dentry->d_inode->i_mode";
  struct stat root {};
  ::stat("/", &root);
  CHECK(must({"ktrace", "print", mode}).out == fmt::format("i_mode = {}\n", root.st_mode));
  CHECK(must({"ktrace", "print", "--format=pretty", mode}).out ==
        fmt::format("i_mode = {:#o}\n", root.st_mode));
}

KERNEL_CASE("print refuses what has no value outside a probe", "[memory]") {
  CHECK_THAT(refusal_of({"print", "nr_thraeds"}),
             Contains("no global variable") && Contains("^~~") && Contains("'nr_threads'"));
  CHECK_THAT(refusal_of({"print", "$retval"}), Contains("only at a probe"));
  CHECK_THAT(refusal_of({"print", "nr_threads["}), Contains("\n  nr_threads[\n"));
}

KERNEL_CASE("writes shows each old and new value, the task and the line of the store", "[memory]") {
  SKIP_IF(kIsArm64, kTrapsTooEarly);
  const TurnedSwitch ratio(kRatioFile, "40");
  const Outcome outcome = must(
      {"ktrace", "writes", kRatio, "--format=json", "-g", "--", "sh", "-c", set_ratios("41 41 7")});
  const std::vector<Json> writes = json_lines(outcome.out);
  CHECK(column(writes, "/old") == Json{40, 41, 41});
  CHECK(column(writes, "/new") == Json{41, 41, 7});
  CHECK(writes.at(0).at("comm") == "sh");
  CHECK_THAT(source_of(writes[0]), Contains(" = ") || Contains("WRITE_ONCE("));
  CHECK_THAT(writes[0].at("stack").dump(), Contains("proc_sys_call_handler"));
  CHECK_THAT(outcome.err, Contains("3 writes, lost 0"));
}

KERNEL_CASE("a write of another task is counted, and gives the next its old value", "[memory]") {
  SKIP_IF(kIsArm64, kTrapsTooEarly);
  const TurnedSwitch ratio(kRatioFile, "40");
  Background watcher({"ktrace", "writes", kRatio, "--where", "new != 3", "--", "sh", "-c",
                      "touch ready; until [ -e go ]; do sleep 0.1; done; " + set_ratios("2 3 4")});
  await_file("ready");
  poke(kRatioFile, "1");
  touch("go");
  const Outcome outcome = watcher.finish();
  CHECK_THAT(outcome.out, Contains(": 1 -> 2  in ") && Contains(": 3 -> 4  in "));
  CHECK_THAT(outcome.err, Contains("2 writes, 1 more by tasks that are not traced"));
}

KERNEL_CASE("writes follows the object that a function first meets, and no other", "[memory]") {
  SKIP_IF(kIsArm64, kTrapsTooEarly);
  must_shell("mkdir files");
  const Tmpfs folder("files");
  must_shell("touch files/first files/second; chmod 600 files/first");
  Background watcher(
      {"ktrace", "writes", "inode->i_mode", "--at", "chmod_common", "--format=json"});
  watcher.await_message("watching");
  ::chmod("files/first", 0600);
  watcher.await_message("watching i_mode at 0x");
  ::chmod("files/second", 0700);
  ::chmod("files/first", 04755);
  const std::vector<Json> writes = json_lines(watcher.finish(SIGINT).out);
  // The first call's own write may come before the watchpoint is armed.
  REQUIRE((writes.size() == 1 || writes.size() == 2));
  CHECK(writes.back().at("old") == (S_IFREG | 0600));
  CHECK(writes.back().at("new") == (S_IFREG | 04755));
  CHECK(writes.back().at("function") == "setattr_copy");
  CHECK_THAT(source_of(writes.back()), Contains("inode->i_mode = mode;"));
}

KERNEL_CASE("writes refuses what it cannot watch, and says when it watched nothing", "[memory]") {
  if (kIsArm64) CHECK_THAT(refusal_of({"writes", kRatio}), Contains("traps before the store"));
  CHECK_THAT(refusal_of({"writes", "init_task.comm"}),
             Contains("too wide") && Contains("^~~") && Contains("one member or element"));
  CHECK_THAT(refusal_of({"writes", "init_task.tasks"}), Contains("^~~") && Contains("member"));
  CHECK_THAT(refusal_of({"writes", "count", "--at", "vfs_read"}),
             Contains("not one place in memory"));
  SKIP_IF(kIsArm64, kTrapsTooEarly);
  CHECK_THAT(refusal_of({"writes", "init_task.mm->map_count"}), Contains("cannot be read"));
  CHECK_THAT(must({"ktrace", "writes", "inode->i_mode", "--at", "chmod_common", "--", "true"}).err,
             Contains("nothing was watched"));
}

KERNEL_CASE("record samples a breakpoint, and a fifth is refused with the limit", "[memory]") {
  SKIP_IF(kIsArm64, "QEMU's arm64 machine has another number of watchpoints");
  const TurnedSwitch ratio(kRatioFile, "40");
  const Json address =
      Json::parse(must({"ktrace", "print", "--format=json", fmt::format("at=&{}", kRatio)}).out);
  const std::string event = fmt::format("mem:{}/4:w", address.at("at").get<std::string>());
  CHECK_THAT(must({"ktrace", "record", "-e", event, "sh", "-c", set_ratios("1 2 3")}).err,
             Contains("recorded 3 samples"));
  CHECK_THAT(must({"ktrace", "script"}).out, Contains(event));
  CHECK_THAT(must({"perf", "script"}).out, Contains(event));
  CHECK_THAT(refusal_of({"record", "-e", fmt::format("{0},{0},{0},{0},{0}", event), "true"}),
             Contains("four on x86"));
}

}  // namespace
}  // namespace tests
