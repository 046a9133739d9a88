// Probed values against those that a workload chose.
#include <fmt/core.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "tests/kernel/harness.h"
#include "tests/support/fixtures.h"

namespace tests {
namespace {

/// "EVENT: NAME=VALUE..." for each sample of ./perf.data, without the group and the address.
Words samples() {
  Words all;
  const std::string text = must({"ktrace", "script", "-F", "event,trace"}).out;
  for (const std::string_view line : base::lines(text)) {
    const std::size_t name = line.find(':') + 1;
    all.push_back(fmt::format("{}:{}", line.substr(name, line.find(':', name) - name),
                              line.substr(line.find(')') + 1)));
  }
  return all;
}

Words samples_of(const Words& add_arguments, const Words& workload) {
  const Probes probes = Probes::add(add_arguments);
  Words command = {"ktrace", "record", "-N", "-B", "-e", probes.events(), "--"};
  command.insert(command.end(), workload.begin(), workload.end());
  must(command);
  return samples();
}

KERNEL_CASE("the main job: add, list, record, print and delete", "[probe]") {
  must({"kprobe", "add",
        "vfs_read foo=file count file->f_mode file->f_path.dentry->d_name.name:string"});
  CHECK(must({"kprobe", "list"}).out ==
        "probe:vfs_read (on vfs_read@fs/read_write.c with foo count f_mode name)\n");
  const std::string text = record_and_print("probe:vfs_read", {"known", "read"});
  CHECK(values_of("count", text) == Words{"77"});
  CHECK(values_of("name", text) == Words{"\"chosen-name\""});
  CHECK(must({"perf", "script"}).out == text);
  CHECK_THAT(must({"kprobe", "list", "-v"}).out,
             Contains(kIsArm64 ? "count=%x2:u64" : "count=%dx:u64") && Contains("hits: "));
  CHECK(must({"kprobe", "del", "probe:*"}).out == "removed probe:vfs_read\n");
}

KERNEL_CASE("each size and sign comes out exactly, with debuginfo and with BTF alone", "[probe]") {
  const Words specs = {
      "vfs_read count *pos file->f_inode->i_mode file->f_path.dentry->d_name.name:string",
      "vfs_read%return $retval",
      "ip_send_check iph->ttl iph->ihl iph->version iph->tot_len",
      "udp_sendmsg sk->__sk_common.skc_dport sk->__sk_common.skc_daddr:ipv4 sk->sk_peek_off",
      "tcp_setsockopt level optname optlen",
      "tcp_setsockopt%return $retval"};
  const Words expected = {"vfs_read: count=77 deref_pos=2 i_mode=33184 name=\"chosen-name\"",
                          "vfs_read__return: retval=3",
                          "udp_sendmsg: skc_dport=8080 skc_daddr=127.0.0.1 sk_peek_off=-1",
                          "ip_send_check: ttl=201 ihl=5 version=4 tot_len=33",
                          "tcp_setsockopt: level=6 optname=2 optlen=4",
                          "tcp_setsockopt__return: retval=-22 (EINVAL)"};
  CHECK(samples_of(specs, {"known", "read", "send", "option"}) == expected);

  // perf knows nothing of our notes, and each field must hold for it too.
  const std::string theirs = must({"perf", "script"}).out;
  CHECK(values_of("ttl", theirs) == Words{"201"});
  CHECK(values_of("i_mode", theirs) == Words{"33184"});
  CHECK(values_of("sk_peek_off", theirs) == Words{"-1"});
  CHECK(values_of("retval", theirs) == Words{"3", "-22"});

  const Tmpfs hidden = hide_debuginfo();
  Words from_btf = samples_of(specs, {"known", "read", "send", "option"});
  // BTF cannot see that ip_send_check is inlined on this path.
  Words without_inlined = expected;
  std::erase(without_inlined, expected[3]);
  std::erase(from_btf, expected[3]);
  CHECK(from_btf == without_inlined);
}

KERNEL_CASE("a line and a lazy line see their locals", "[probe]") {
  const std::string listing = must({"kprobe", "lines", "vfs_read"}).out;
  const std::size_t line = listing.rfind('\n', listing.find("add_rchar(current, ret)")) + 1;
  const std::string number(base::words(listing.substr(line))[0]);
  CHECK(samples_of({"lazy=vfs_read;ret*=*rw_verify_area* count", "vfs_read:" + number + " ret"},
                   {"known", "read"}) ==
        Words{"lazy: count=77", "vfs_read_L" + number + ": ret=3"});
}

KERNEL_CASE("a computed value is the same at each site, and each call is one hit", "[probe]") {
  CHECK(samples_of({"vfs_statfs path->dentry->d_name.name:string"}, {"known", "statfs"}) ==
        Words(2, "vfs_statfs: name=\"asked\""));
  CHECK(samples_of({"getname_flags"}, {"known", "statfs"}).size() == 3);  // With the execve.
}

KERNEL_CASE("globals and their addresses follow KASLR", "[probe]") {
  const std::string text =
      trace("vfs_read sysctl_nr_open init_task.comm &init_task init_task.group_leader",
            {"known", "read"});
  CHECK(values_of("sysctl_nr_open", text) ==
        Words{std::string(base::trim(base::read_file("/proc/sys/fs/nr_open")))});
  CHECK(values_of("comm", text) == Words{"\"swapper/0\""});
  CHECK(values_of("addr_init_task", text) == values_of("group_leader", text));  // It leads itself.
  SKIP_IF(!kernel_has_symbol("init_task"), "kallsyms has no variables to compare with");
  const std::string line = must_shell("grep -m 1 ' init_task$' /proc/kallsyms").out;
  CHECK(values_of("addr_init_task", text) == Words{"0x" + line.substr(0, line.find(' '))});
}

KERNEL_CASE("a system call's arguments come out of pt_regs, and an unread string says so",
            "[probe]") {
  CHECK(samples_of({system_call("openat") + " dfd filename:string"}, {"known", "untouched"}) ==
        Words{system_call("openat") + ": dfd=-100 filename=\"names\"",
              system_call("openat") + ": dfd=-100 filename=(fault)"});
}

KERNEL_CASE("kallsyms alone gives entries and raw values", "[probe]") {
  const Tmpfs no_debuginfo = hide_debuginfo();
  const Tmpfs no_btf("/sys/kernel/btf");
  CHECK(samples_of({"vfs_read count=$arg3:u64"}, {"known", "read"}) == Words{"vfs_read: count=77"});
  CHECK_THAT(run({"kprobe", "add", "vfs_read count"}).err, Contains("-dbg"));
}

KERNEL_CASE("forty callers that sleep in a function all return", "[probe]") {
  CHECK(samples_of({"hrtimer_nanosleep%return $retval"}, {"sleepers", "40", "500"}) ==
        Words(40, "hrtimer_nanosleep__return: retval=0"));
}

KERNEL_CASE("probes in a program record what the program prints", "[probe]") {
  using Row = std::tuple<std::string, std::string, Words>;
  for (const auto& [specs, library, programs] : std::vector<Row>{
           {"values",
            "",
            {"values-gcc-O0", "values-gcc-O2", "values-clang-O0", "values-clang-O2", "values-fixed",
             "values-dwarf4", "values-split", "values-dwz", "values-stripped"}},
           {"store", "", {"store-gcc-O0", "store-gcc-O2", "store-clang-O0", "store-clang-O2"}},
           {"queue", "", {"queue-O0", "queue-O2"}},
           {"ledger", "", {"ledger"}},
           {"library", "libplain.so", {"user-plain"}},
           {"library", "liblld.so", {"user-lld"}}}) {
    for (const std::string& program : programs) {
      if (kIsArm64 && specs == "queue") {
        WARN("skipped: " << program << ", as Debian's rustc cannot build for another machine");
        continue;
      }
      if (kIsArm64 && program.starts_with("values-") && program.ends_with("O0")) {
        WARN("skipped: "
             << program
             << ", whose large struct is not yet in its frame at the entry, and is refused");
        continue;
      }
      if (kIsArm64 && program == "values-clang-O2") {
        WARN("skipped: " << program << ", whose debuginfo lacks three of the values on arm64");
        continue;
      }
      CAPTURE(program);
      const Probes probes = Probes::add({"-x", fixture(library.empty() ? program : library),
                                         "--file", fixture_source(specs + ".specs")});
      const std::string printed =
          must({"ktrace", "record", "-N", "-B", "-e", probes.events(), "--", fixture(program)}).out;
      const std::vector<std::string_view> lines = base::lines(printed);
      CHECK_THAT(samples(), Catch::Matchers::UnorderedEquals(Words(lines.begin(), lines.end())));
    }
  }
}

}  // namespace
}  // namespace tests
