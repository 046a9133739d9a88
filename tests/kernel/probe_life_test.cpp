// Adding, keeping and removing probes on a running kernel.
#include <map>

#include "base/file.h"
#include "tests/kernel/harness.h"
#include "tests/kernel/live.h"
#include "tests/support/fixtures.h"
#include "tests/support/kernels.h"

namespace tests {
namespace {

/// What a command says that must fail, and leave the probes as they were.
std::string refusal(const Words& command) {
  const std::string before = defined_probes();
  const Outcome outcome = run(command);
  CAPTURE(command, outcome.err);
  CHECK(outcome.status == 1);
  CHECK(defined_probes() == before);
  return outcome.err;
}

KERNEL_CASE("if the kernel refuses one spec, none stays", "[probe]") {
  std::string saved = must({"kprobe", "save", "vfs_read", "vfs_write count", "vfs_open"}).out;
  saved.replace(saved.find(kIsArm64 ? "%x2" : "%dx"), 3, "%zz");
  base::replace_file("edited", saved);
  CHECK_THAT(refusal({"kprobe", "load", "edited"}),
             Contains("refuses the value count=%zz:u64: Invalid register name") &&
                 Contains("  vfs_write count"));
  // Without debuginfo, only the kernel knows where instructions start.
  const Tmpfs hidden = hide_debuginfo();
  CHECK_THAT(refusal({"kprobe", "add", "vfs_read", "vfs_open+1", "vfs_write"}),
             Contains("middle of an instruction") && Contains("  vfs_open+1"));
  CHECK_THAT(
      refusal({"kprobe", "add", "vfs_read", first_symbol({"do_trap", "do_debug_exception"})}),
      Contains("blacklisted"));
  CHECK_THAT(refusal({"kprobe", "add", "vfs_read", "nla_append"}), Contains("notrace"));
}

KERNEL_CASE("Ctrl-C takes back what a glob has added so far", "[probe]") {
  Background adding({"env", "--default-signal=INT", "kprobe", "add", "ext4_*"});
  await([] { return !defined_probes().empty(); }, "the first probe");
  const Outcome outcome = adding.finish(SIGINT);
  CHECK(outcome.status != 0);
  CHECK(outcome.out.empty());
  CHECK(defined_probes().empty());
}

KERNEL_CASE("a glob skips what the kernel forbids, and says so", "[probe]") {
  const Outcome added = must({"kprobe", "add", "ext4_init_*"});
  CHECK_THAT(added.err, Contains("init text") && Contains("ext4_init_fs"));
  CHECK_THAT(added.out, Contains("probe:ext4_init_io_end (on "));
  must({"kprobe", "del", "ext4_*"});
}

KERNEL_CASE("of two kprobes that want one name, one wins wholly", "[probe]") {
  Background first({"kprobe", "add", "a=vfs_read", "shared=vfs_write", "b=vfs_open"});
  Background second({"kprobe", "add", "c=vfs_read", "shared=vfs_fsync", "d=vfs_open"});
  const Outcome one = first.finish();
  const Outcome other = second.finish();
  CHECK(one.status + other.status == 1);
  CHECK_THAT(one.err + other.err, Contains("probe:shared exists already"));
  CHECK(must({"kprobe", "list"}).out.size() == one.out.size() + other.out.size());
  CHECK_THAT(must({"kprobe", "add", "-f", "shared=vfs_read"}).out, Contains("probe:shared_1 "));
  must({"kprobe", "del", "*"});
}

KERNEL_CASE("a probe in use stays whole, and its holder is named", "[probe]") {
  must({"kprobe", "add", "vfs_read", "getname_flags"});
  Background recorder({"ktrace", "record", "-e", "probe:*", "--", "seek", "-d", "up", "-h", "1"});
  await_file("up");
  CHECK_THAT(refusal({"kprobe", "del", "probe:*"}), Contains("probe:vfs_read is in use") &&
                                                        Contains("probe:getname_flags is in use") &&
                                                        Contains(recorder.pid()));
  recorder.finish(SIGTERM);
  poke("/sys/kernel/tracing/events/probe/vfs_read/enable", "1");
  CHECK_THAT(refusal({"kprobe", "del", "vfs_read"}), Contains("events/probe/vfs_read/enable"));
  poke("/sys/kernel/tracing/events/probe/vfs_read/enable", "0");
  must({"kprobe", "del", "probe:*"});
}

KERNEL_CASE("other people's probes are listed, and stay unless they are named", "[probe]") {
  // Like perf's, this definition counts from _text.
  const Probes theirs =
      Probes::define({must({"kprobe", "add", "-n", "theirs:write=vfs_write n=count"}).out});
  {
    const Tmpfs hidden = hide_debuginfo();
    CHECK(must({"kprobe", "list"}).out == "theirs:write (on vfs_write with n)\n");
  }
  must({"kprobe", "add", "vfs_read"});
  CHECK_THAT(must({"kprobe", "list"}).out, Contains("theirs:write (on vfs_write with n)\n"));
  CHECK(must({"kprobe", "del", "*"}).out == "removed probe:vfs_read\n");
  CHECK(must({"kprobe", "del", "theirs:*"}).out == "removed theirs:write\n");
}

KERNEL_CASE("saved probes load where there is no debuginfo, and only into their build", "[probe]") {
  const std::string other = vmlinux(kernel_is("6.1") ? "6.12" : "6.1");
  must({"kprobe", "save", "-o", "here", "vfs_read;*add_rchar* ret"});
  must({"kprobe", "save", "-o", "other", "-k", other, "vfs_read"});
  CHECK_THAT(refusal({"kprobe", "add", "-k", other, "vfs_read"}), Contains("another build"));
  const Tmpfs hidden = hide_debuginfo();
  CHECK_THAT(refusal({"kprobe", "load", "other"}), Contains("saved for another build"));
  must({"kprobe", "load", "here"});
  CHECK(values_of("ret", record_and_print("probe:*", {"known", "read"})) == Words{"3"});
  must({"kprobe", "del", "*"});
}

/// The kernel logs this for each probe in a module that is not loaded.
constexpr const char* kProbeWaits = "might be able to register after target module is loaded";

KERNEL_CASE("a module's probes wait for it, and read its globals", "[probe]") {
  allow_kernel_message(kProbeWaits);
  const Words open_device = {"sh", "-c", ": </dev/net/tun"};
  std::string spec = "tun_chr_open file->f_path.dentry->d_name.name:string tun_miscdev.minor";
  const auto check_hit = [&](const Probes& probes) {
    CHECK_THAT(record_and_print(probes.events(), open_device),
               Catch::Matchers::EndsWith(" name=\"tun\" minor=200\n"));
  };
  run({"rmmod", "tun"});
  {
    const Probes waiting = Probes::add({"-m", "tun", spec});
    must({"modprobe", "tun"});
    must_shell("test -e /dev/net/tun || { mkdir -p /dev/net; mknod /dev/net/tun c 10 200; }");
    check_hit(waiting);
  }
  if (!kernel_has_option("CONFIG_KALLSYMS_ALL")) {
    CHECK_THAT(refusal({"kprobe", "add", spec}), Contains("CONFIG_KALLSYMS_ALL"));
    spec = "tun_chr_open file->f_path.dentry->d_name.name:string minor=inode->i_rdev:u8";
  }
  check_hit(Probes::add({spec}));
  must_shell("xz -dcf \"$(modinfo -n tun)\" | xz -0 > tun.ko.xz");
  check_hit(Probes::add({"-m", "./tun.ko.xz", spec}));
  if (const Tmpfs hidden = hide_debuginfo(); !kernel_has_module_btf()) {
    CHECK_THAT(refusal({"kprobe", "add", "tun:tun_chr_open inode->i_rdev"}),
               Contains("CONFIG_DEBUG_INFO_BTF_MODULES"));
  } else {
    const Probes typed = Probes::add({"tun:tun_chr_open inode->i_rdev"});
    CHECK(values_of("i_rdev", record_and_print(typed.events(), open_device)) ==
          Words{std::to_string(10 << 20 | 200)});
  }
  must({"rmmod", "tun"});
}

KERNEL_CASE("a module that is loaded during a run gets its names", "[probe]") {
  allow_kernel_message(kProbeWaits);
  const Words workload = {"sh", "-c",
                          "modprobe tun; test -e /dev/net/tun || "
                          "{ mkdir -p /dev/net; mknod /dev/net/tun c 10 200; }; : </dev/net/tun"};
  const std::string spec = "tun:tun_chr_open file->f_op->open";
  run({"rmmod", "tun"});
  CHECK_THAT(must(joined({"ktrace", "watch", spec, "-g", "--"}, workload)).out,
             Contains("open=tun_chr_open+0x0") && Contains("([tun])"));
  must({"rmmod", "tun"});
  const Probes probes = Probes::add({spec});
  CHECK_THAT(record_and_print(probes.events(), workload), Contains("open=tun_chr_open+0x0"));
  must({"rmmod", "tun"});
}

KERNEL_CASE("without debuginfo, a function is probed whose name a module has too", "[probe]") {
  SKIP_IF(kernel_is("5.10"), "its tun shares no function's name with the kernel");
  must({"modprobe", "tun"});
  const std::string symbols = must({"grep", "-w", "group_show", "/proc/kallsyms"}).out;
  REQUIRE_THAT(symbols, Contains(" group_show\n") && Contains(" group_show\t[tun]\n"));
  {
    const Tmpfs hidden = hide_debuginfo();
    const Probes probes = Probes::add({"group_show"});
    // The kernel's own comes first. The probe may lie past its landing pad.
    const std::uint64_t function = std::stoull(symbols, nullptr, 16);
    const std::uint64_t probe =
        std::stoull(base::read_file("/sys/kernel/debug/kprobes/list"), nullptr, 16);
    CHECK((probe == function || probe == function + 4));
  }
  must({"rmmod", "tun"});
}

KERNEL_CASE("BTF of another kernel is refused", "[probe]") {
  CHECK_THAT(
      refusal({"kprobe", "add", "--btf", vmlinux(kernel_is("6.1") ? "6.12" : "6.1"), "vfs_read"}),
      Contains("of another build than the running kernel"));
  must({"cp", "/sys/kernel/btf/vmlinux", "own.btf"});
  const Probes probes = Probes::add({"--btf", "own.btf", "null_lseek offset"});
  CHECK(values_of("offset", record_and_print(probes.events(), {"seek", "-f", "7", "1"})) ==
        Words{"7"});
}

KERNEL_CASE("a program is found in another mount namespace, and under any name", "[probe]") {
  must({"cp", fixture("values-gcc-O2"), "my program"});
  {
    const Probes probes = Probes::add({"-x", "./my program", "scale n"});
    CHECK(values_of("n", record_and_print(probes.events(), {"./my program"})) == Words{"7"});
  }
  Background inside(
      {"unshare", "--mount", "sh", "-c",
       "mount -t tmpfs none /mnt && cp 'my program' /mnt/values && exec seek -d up -h 1"});
  await_file("up");
  const Probes probes = Probes::add({"--target-ns", inside.pid(), "-x", "/mnt/values", "scale n"});
  const Words workload = {"nsenter", "--mount", "--target", inside.pid(), "/mnt/values"};
  CHECK(values_of("n", record_and_print(probes.events(), workload)) == Words{"7"});
}

KERNEL_CASE(
    "a probe in a program that was overwritten is refused, and one that was replaced is warned of",
    "[probe]") {
  must({"cp", fixture("values-gcc-O2"), "program"});
  const Probes probes = Probes::add({"-x", "./program", "scale n"});
  const Words record = {"ktrace", "record", "-e", probes.events(), "--", "./program"};
  must({"cp", fixture("values-gcc-O0"), "program"});
  const Outcome listed = must({"kprobe", "list", "--json"});
  CHECK_THAT(listed.err, Contains("added to another build of"));
  CHECK(Json::parse(listed.out).at(0).at("file_change") == "overwritten");
  CHECK_THAT(refusal(record), Contains("added to another build of"));
  CHECK_THAT(refusal({"ktrace", "watch", probes.events(), "--", "./program"}),
             Contains("added to another build of"));

  must({"cp", fixture("values-gcc-O2"), "program"});
  CHECK(must({"kprobe", "list"}).err.empty());
  CHECK(values_of("n", record_and_print(probes.events(), {"./program"})) == Words{"7"});

  must({"cp", "program", "copy"});
  must({"mv", "copy", "program"});
  CHECK_THAT(must(record).err, Contains("only in processes that run the old file"));
}

KERNEL_CASE("a process is probed in the file that it runs, though another has taken its path",
            "[probe]") {
  const bool is_named_by_proc = GENERATE(false, true);
  must_shell("rm -f go go.ready; cp \"$(command -v seek)\" program; cp \"$(command -v app)\" next");
  Background seeker({"./program", "-w", "go", "5"});
  await_file("go.ready");
  must({"mv", "next", "program"});
  const std::string file = is_named_by_proc ? "/proc/" + seeker.pid() + "/exe" : "./program";
  Background watcher({"ktrace", "watch", "-x", file, "seek_all", "-p", seeker.pid()});
  watcher.await_message("until Ctrl-C");
  touch("go");
  seeker.finish();
  const Outcome outcome = watcher.finish();
  CHECK_THAT(outcome.out, Contains("probe_program:seek_all"));
  CHECK_THAT(outcome.err, Contains("1 event,"));
  CHECK((outcome.err.find("so the old file is probed") == std::string::npos) == is_named_by_proc);
}

KERNEL_CASE("doctor names what this kernel lacks", "[probe]") {
  std::map<std::string, bool> is_ok;
  for (const Json& finding : Json::parse(must({"kprobe", "doctor", "--json"}).out))
    is_ok[finding.at("check")] = finding.at("ok");
  CHECK(is_ok.at("sites"));
  CHECK(is_ok.at("module BTF") == kernel_has_module_btf());
  CHECK(is_ok.at("kallsyms") == kernel_has_option("CONFIG_KALLSYMS_ALL"));
  CHECK(is_ok.at("losses") ==
        (run({"sh", "-c", "grep -q PERF_FORMAT_LOST /usr/src/*/include/uapi/linux/perf_event.h"})
             .status == 0));

  // A static variable at a return is right or refused, as doctor has said.
  const Words add = {"-x", fixture("values-gcc-O2"), "narrow%return table[2]"};
  if (is_ok.at("offsets")) {
    const Probes probes = Probes::add(add);
    CHECK(values_of("table", record_and_print(probes.events(), {add[1]})) == Words{"30"});
  } else {
    CHECK_THAT(refusal(joined({"kprobe", "add"}, add)), Contains("misreads file offsets"));
  }
  if (kernel_is("5.10")) CHECK_FALSE(is_ok.at("offsets"));
}

KERNEL_CASE("what the machine lacks is named with its cure", "[probe]") {
  must({"install", "-m", "755", built_tool("kprobe"), "/dev/shm/kprobe"});
  CHECK_THAT(refusal({"setpriv", "--reuid=65534", "/dev/shm/kprobe", "add", "vfs_read"}),
             Contains("run as root"));
  CHECK_THAT(refusal({"unshare", "--mount", "sh", "-c",
                      "umount -a -l -t tracefs,debugfs; exec kprobe add vfs_read"}),
             Contains("mount -t tracefs"));
  CHECK_THAT(must({"kprobe", "doctor"}).out, Contains("ok  source") && Contains("ok  debuginfo"));
  const Tmpfs hidden = hide_debuginfo();
  CHECK_THAT(must({"kprobe", "doctor"}).out, Contains("NO  debuginfo") && Contains("ok  BTF") &&
                                                 Contains("cure: apt install linux-image-"));
  CHECK_THAT(refusal({"kprobe", "add", "vfs_read:12"}),
             Contains("needs debuginfo") && Contains("install linux-image-"));
}

}  // namespace
}  // namespace tests
