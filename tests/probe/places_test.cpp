#include <fmt/core.h>

#include <random>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "probe/site/system_calls.h"
#include "tests/probe/offline.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace tests {
namespace {

using Words = std::vector<std::string>;
using namespace std::string_literals;

TEST_CASE("a function's name means each call once") {
  Offline& kernel = Offline::kernel();
  CHECK(kernel.places("finish_task_switch") == Words{"finish_task_switch.isra.0"});
  CHECK(kernel.places("load_elf_phdrs") == Words{"load_elf_phdrs", "load_elf_phdrs"});
  const Words places = kernel.places("getname_flags");
  CHECK(places.size() > 3);
  CHECK(places[0] == "getname_flags");
  for (const std::string& place : places) CHECK_THAT(place, !Contains("getname_flags.part"));
  CHECK(kernel.places("getname_flags.part.0") == Words{"getname_flags.part.0"});
  CHECK(kernel.resolve("getname_flags", true).probes[0].sites.size() == 1);
  CHECK_THAT(kernel.warnings("getname_flags%return"), Contains("also inlined"));
  CHECK_THAT(kernel.error("fdput_pos%return"), Contains("exists only inlined"));
}

TEST_CASE("a line has a site in each of two inlined calls that follow one another") {
  Offline program = Offline::program(
      GENERATE("values-gcc-O0", "values-gcc-O2", "values-clang-O0", "values-clang-O2"));
  CHECK(program.places("inlined:1").size() == 2);
}

TEST_CASE("each copy of a repeated static name has its own address") {
  Offline& kernel = Offline::kernel(GENERATE(from_range(kernel_series())));
  std::set<std::string> places;
  for (const tracefs::Probe& probe : kernel.resolve("name_show").probes) {
    for (const tracefs::ProbeSite& site : probe.sites)
      CHECK(places.insert(site.definition.place).second);
  }
  CHECK(places.size() == kernel.targets().chosen().symbols().named("name_show").size());
  CHECK_THAT(kernel.error("name_show+5"), Contains("choose one: name_show@"));
  CHECK(kernel.places("name_show@kernel/irq/irqdesc.c").size() == 1);
}

TEST_CASE("the kernel's reasons for refusing a place are known beforehand") {
  Offline& kernel = Offline::kernel(GENERATE(from_range(kernel_series())));
  CHECK_THAT(kernel.error("do_trap"), Contains("blacklisted"));
  CHECK_THAT(kernel.error("nla_append"), Contains("notrace"));
  CHECK_THAT(kernel.error("start_kernel"), Contains("init text"));
  CHECK_THAT(kernel.error("vfs_open+1"), Contains("middle of an instruction"));
  CHECK_THAT(kernel.error("vfs_open+100000"), Contains("has only"));
  CHECK_THAT(kernel.error("vfs_raed"), Contains("did you mean 'vfs_read'"));
  CHECK_THAT(kernel.error("mount"), Contains("the system call is '__x64_sys_mount'"));
  CHECK_THAT(kernel.error("sys_openat"), Contains("the system call is '__x64_sys_openat'"));
  CHECK_THAT(kernel.error("jiffies_64"), Contains("not a function"));
  const tracefs::ProbeSet glob = kernel.resolve("ext4_*");
  CHECK(glob.probes.size() > 500);
  CHECK(std::ranges::count(glob.skipped, "ext4_init_fs", &probe::Skipped::function) == 1);
}

TEST_CASE("a system call's plain name means the function that programs reach") {
  probe::Warnings warnings;
  const auto function_for = [&](const std::string& spec) {
    probe::Point point = probe::parse_spec(spec).point;
    const bool is_call = take_as_system_call(point, Offline::kernel().targets(), warnings);
    return is_call ? point.name.text : "no call";
  };
  // From arch/x86/entry/syscalls/syscall_64.tbl.
  CHECK(function_for("fsync") == "__x64_sys_fsync");
  CHECK(function_for("sys_openat%return") == "__x64_sys_openat");
  CHECK(function_for("lstat") == "__x64_sys_newlstat");
  CHECK(function_for("umount2") == "__x64_sys_umount");
  CHECK(function_for("fadvise64") == "__x64_sys_fadvise64");
  CHECK(function_for("vfs_read") == "no call");
  CHECK(function_for("fsyn*") == "no call");
  CHECK(warnings.empty());

  CHECK(function_for("sys_ni_syscall") == "no call");  // Both a function and a call's wrapper.
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].hint == "the system call is '__x64_sys_ni_syscall'");
}

TEST_CASE("an offset from an oops is one address of the same build") {
  Offline& kernel = Offline::kernel("6.12");
  const std::uint64_t size =
      kernel.targets().chosen().symbols().named("pci_dev_trylock").at(0).size;
  CHECK(kernel.places(fmt::format("pci_dev_trylock+0x9/{:#x}", size)) ==
        Words{"pci_dev_trylock+9"});
  CHECK_THAT(kernel.error("pci_dev_trylock+0x9/0x2000"), Contains("another build"));
  const std::uint64_t address = kernel.targets().chosen().symbols().address_of("vfs_read").value();
  CHECK(kernel.places(fmt::format("{:#x}", address)) == Words{"vfs_read"});
}

TEST_CASE("a path matches on whole components") {
  Offline& kernel = Offline::kernel();
  const std::string text = base::read_file(kernel_source("6.1") + "/fs/read_write.c");
  const auto line =
      1 + std::count(text.begin(),
                     text.begin() + text.find("ret = rw_verify_area(READ, file, pos, count);",
                                              text.find("ssize_t vfs_read(")),
                     '\n');
  const Words expected = kernel.places("vfs_read;ret*=*rw_verify_area*");
  for (const std::string& path : {"fs/read_write.c"s, "read_write.c"s, "./fs/../fs/read_write.c"s,
                                  kernel_source("6.1") + "/fs/read_write.c"}) {
    CHECK(kernel.places(fmt::format("{}:{}", path, line)) == expected);
  }
  CHECK(kernel.places(fmt::format("fs/read_write.c:{}:5", line)) == expected);
  CHECK_THAT(kernel.error(fmt::format("write.c:{}", line)),
             Contains("no code of the kernel comes from"));
  CHECK_THAT(kernel.error(fmt::format("/nonsense/fs/read_write.c:{}", line)),
             Contains("no code of the kernel comes from"));
  CHECK_THAT(kernel.error("inode.c:100"), Contains("write more of its path"));
  CHECK_THAT(kernel.error("vfs_read:3"),
             Contains("has no code of its own") && Contains("the nearest"));
  CHECK_THAT(kernel.error(fmt::format("vfs_read:{}", line)), Contains("counts from its start"));
  CHECK_THAT(kernel.error("vfs_read;rw_verify_area"), Contains("must match a whole line"));
}

TEST_CASE("a function's first condition can be probed, though gcc has not marked it") {
  Offline& kernel = Offline::kernel(GENERATE(from_range(kernel_series())));
  CHECK(kernel.fields("vfs_read;*&FMODE_READ)* count") == "count=%dx:u64");
  CHECK_THAT(kernel.error("vfs_read;*return-EBADF*"), Contains("no code of its own"));
}

TEST_CASE("source of another version is not used") {
  Offline kernel({.vmlinux = vmlinux("6.1"), .source = kernel_source("6.12")});
  CHECK_THAT(kernel.error("vfs_read;ret*=*rw_verify_area*"), Contains("is not the version"));
}

TEST_CASE("a module is probed by its file, without a kernel") {
  const std::string series = GENERATE(from_range(kernel_series()));
  Offline module({.vmlinux = vmlinux(series),
                  .module = fmt::format("{}/usr/lib/debug/lib/modules/{}/kernel/drivers/net/tun.ko",
                                        kernel_root(series), kernel_release(series))});
  CHECK(module.definitions("tun_chr_open file") ==
        "p:probe/tun_chr_open tun:tun_chr_open+0 file=%si:x64\n");
  CHECK(module.definitions("tun_chr_open [tun]") == module.definitions("tun:tun_chr_open"));
  CHECK(module.fields("tun_chr_open tun_miscdev.minor") == "minor=@tun_miscdev:s32");
  CHECK(module.fields("tun_chr_open jiffies") ==
        Offline::kernel(series).fields("vfs_read jiffies"));
}

TEST_CASE("BTF alone gives the entries of a kernel's functions") {
  const std::string series = GENERATE(from_range(kernel_series()));
  Offline kernel({.vmlinux = vmlinux(series), .btf = vmlinux(series)});
  for (const char* spec : {"vfs_read $params file->f_path.dentry->d_name.name:string",
                           "ip_send_check iph->ihl iph->version", "vfs_read%return $retval"}) {
    CHECK(kernel.fields(spec) == Offline::kernel(series).fields(spec));
  }
  CHECK_THAT(kernel.error("name_show buf"),
             Contains("BTF does not tell them apart") || Contains("needs debuginfo"));
  CHECK_THAT(kernel.error("finish_task_switch prev"),
             Contains("clone") || Contains("needs debuginfo"));
  CHECK_THAT(kernel.error("__x64_sys_openat filename"), Contains("syscalls:sys_enter_openat"));
  CHECK_THAT(kernel.error("vfs_read:12"), Contains("needs debuginfo"));
}

TEST_CASE("overloads are all probed, and a signature picks one") {
  Offline program = Offline::program(
      GENERATE("store-gcc-O0", "store-gcc-O2", "store-clang-O0", "store-clang-O2"));
  CHECK(program.places("put").size() == 3);
  CHECK(program.places("app::Store::put") == program.places("put"));
  CHECK(program.places("app::Store::p*") == program.places("put"));
  CHECK(program.places("put(int)") == Words{"_ZN3app5Store3putEi"});
  CHECK(program.places("put(const char *)") == Words{"_ZNK3app5Store3putEPKc"});
  CHECK(program.places("_ZN3app5Store3putEi") == Words{"_ZN3app5Store3putEi"});
  CHECK(program.resolve("app::Store::put").probes[0].event().text() == "probe_store:app_Store_put");
  CHECK_THAT(program.error("put(float)"), Contains("put(int)"));
  CHECK_THAT(program.error("app::Shop::put"), Contains("did you mean 'app::Store::put'"));
}

TEST_CASE("what could crash a program or never fire is refused or warned of") {
  CHECK_THAT(Offline::program("ledger").error("main.(*Ledger).Add%return"),
             Contains("can crash a Go program"));
  CHECK_THAT(Offline::program("values-stripped.debug").error("main"),
             Contains("holds only debuginfo"));
  CHECK_THAT(Offline::program("values-gcc-O2").error("globals+2"),
             Contains("middle of an instruction"));
  CHECK_THAT(Offline::program("libpacked.so").warnings("%fixture:guarded"),
             Contains("separate-loadable-segments"));
  CHECK(Offline::program("libplain.so").places("chosen").size() == 2);
  Offline libc({.binary = "libc"});
  CHECK_THAT(libc.warnings("getpid%return"), Contains("swapcontext"));
  CHECK(libc.places("memmove").size() > 3);
}

TEST_CASE("another architecture is refused by name") {
  Scratch scratch;
  std::string bytes = base::read_file(fixture("values-gcc-O2"));
  bytes[18] = static_cast<char>(243);
  CHECK_THAT(Offline({.binary = scratch.write("riscv", bytes)}).error("main"), Contains("RISC-V"));
}

TEST_CASE("a path with blanks stays one word of the definition") {
  Scratch scratch;
  Offline program({.binary = scratch.write("a b#\n", base::read_file(fixture("values-gcc-O2")))});
  CHECK_THAT(program.definitions("main"), Contains("/a\\040b\\043\\012:0x"));
}

TEST_CASE("damaged files get an error or a probe, and never a crash or a hang") {
  const std::string name =
      GENERATE("values-gcc-O2", "values-clang-O0", "store-gcc-O2", "values.btf");
  const std::string whole = base::read_file(fixture(name));
  Scratch scratch;
  std::mt19937 random(11);
  int refused = 0;
  for (int round = 0; round < 150; ++round) {
    std::string bytes = whole;
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    // The debuginfo and the section table lie in the second half.
    for (int count = 0; count < 20 && !bytes.empty(); ++count)
      bytes[bytes.size() - 1 - random() % (1 + bytes.size() / 2)] = static_cast<char>(random());
    const std::string path = scratch.write("damaged", bytes);
    Offline program(name.ends_with(".btf")
                        ? probe::TargetChoice{.binary = fixture("values-gcc-O2"), .btf = path}
                        : probe::TargetChoice{.binary = path});
    for (const char* spec : {"* $vars", "send_packet p->* p->next->grid[1][1]", "loop:3 sum",
                             "values.c:100", "put this->id"}) {
      refused += program.error(spec) == "no error" ? 0 : 1;
    }
  }
  CHECK(refused > 150);
}

}  // namespace
}  // namespace tests
