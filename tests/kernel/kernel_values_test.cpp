// The values and types that speak in the kernel's own words, against what the workload chose.
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "tests/kernel/live.h"

namespace tests {
namespace {

/// Runs a case once with the debuginfo, and once with BTF alone.
class EitherTypes : public KernelCase {
 protected:
  struct Hidden {
    Hidden() : mount(hide_debuginfo()) {}

    Tmpfs mount;
  };

  EitherTypes() {
    if (is_btf_) hidden_.emplace();
  }

  bool is_btf_ = GENERATE(false, true);
  Catch::ScopedMessage note_{
      Catch::MessageBuilder("", CATCH_INTERNAL_LINEINFO, Catch::ResultWas::Info)
      << (is_btf_ ? "with BTF alone" : "with debuginfo")};
  std::optional<Hidden> hidden_;
};

#define TYPES_CASE(...) TEST_CASE_METHOD(EitherTypes, __VA_ARGS__)

Outcome watch_chosen(const Words& arguments, const std::string& action) {
  return must(joined(joined({"ktrace", "watch"}, arguments), {"--", "chosen", action}));
}

/// The fields of each event.
std::vector<Json> fields_seen(const Words& arguments, const std::string& action) {
  return column(json_lines(watch_chosen(joined(arguments, {"--format", "json"}), action).out),
                "/fields");
}

std::string here() {
  return std::filesystem::current_path().string();
}

TYPES_CASE("current is the running task, and joins a system call's fields", "[words]") {
  const auto seen = fields_seen(
      {"syscalls:sys_enter_lseek who=current->cred->uid name=current->comm "
       "parent=current->real_parent->comm half=(offset / 2) low=((s8)(offset + 0x77) >> 1)",
       "--where", "offset == 7001"},
      "owner");
  CHECK(column(seen, "/who") == Json{0, 1234, 1234, 1234});
  CHECK(seen.at(0)["name"] == "chosen");
  CHECK(seen.at(0)["parent"] == "ktrace");
  CHECK(seen.at(0)["half"] == 3500);
  CHECK(seen.at(0)["low"] == static_cast<signed char>(7001 + 0x77) >> 1);
}

KERNEL_CASE("uid, gid and cgroup are conditions and keys", "[words]") {
  const Tmpfs folder("groups");
  must_shell("mount -t cgroup2 none groups && mkdir groups/chosen");
  const auto rows = [](const std::string& where) {
    return must_shell(
               fmt::format(
                   "echo $$ >groups/chosen/cgroup.procs; exec ktrace hist syscalls:sys_enter_lseek "
                   "--by uid,gid,cgroup --where '{}' --format json -- chosen owner",
                   where))
        .out;
  };
  const std::string all = rows("offset == 7001");
  const std::string some = rows(R"(uid == 1234 && cgroup ~ "/cho*")");
  must_shell("rmdir groups/chosen; umount groups");
  const std::string root = R"({"uid":0,"gid":0,"cgroup":"/chosen"},"count":1)";
  const std::string user = R"({"uid":1234,"gid":4321,"cgroup":"/chosen"},"count":3)";
  CHECK_THAT(all, Contains(root) && Contains(user));
  CHECK_THAT(some, !Contains(root) && Contains(user));
  CHECK_THAT(run({"ktrace", "hist", "syscalls:sys_enter_lseek", "--by", "uid", "--engine", "perf",
                  "--", "true"})
                 .err,
             Contains("--engine bpf"));
}

TYPES_CASE("a per-CPU variable is that of the CPU that is named", "[words]") {
  const std::string spec =
      "syscalls:sys_enter_lseek own=this_cpu_ptr(&runqueues)->cpu second=per_cpu_ptr(&runqueues, "
      "1)->cpu "
      "runs=(this_cpu_read(runqueues.curr) == current) none=per_cpu(runqueues, offset).cpu";
  if (is_btf_ && !kernel_has_option("CONFIG_KALLSYMS_ALL")) {
    CHECK_THAT(run({"ktrace", "watch", spec, "--", "true"}).err, Contains("CONFIG_KALLSYMS_ALL"));
    return;
  }
  if (is_btf_ && kernel_is("5.10")) {  // Its BTF has no variables.
    CHECK_THAT(run({"ktrace", "watch", spec, "--", "true"}).err, Contains("cast it"));
    return;
  }
  const auto events = json_lines(
      watch_chosen({spec, "--where", "offset == 7001", "--format", "json"}, "owner").out);
  CHECK(column(events, "/fields/own") == column(events, "/cpu"));
  CHECK(events.at(0)["fields"]["second"] == 1);
  CHECK(events.at(0)["fields"]["runs"] == 1);
  CHECK(events.at(0)["fields"]["none"].is_null());
}

TYPES_CASE("a path crosses mounts, and is marked where it is deleted or cut", "[words]") {
  const auto seen = fields_seen(
      {"vfs_write file:path d=file->f_path.dentry:path count", "--where", "count == 77"}, "paths");
  REQUIRE(seen.size() == 5);
  CHECK(seen[0]["file"] == here() + "/mount/a/b");
  CHECK(seen[1]["file"] == here() + "/mount/a/b (deleted)");
  CHECK(seen[2]["file"] == ".../a/c");
  CHECK_THAT(seen[3]["file"], Catch::Matchers::Matches(R"(\.\.\.(/d){63}/deep)"));
  CHECK(seen[4]["file"] == base::read_file("pipe-name"));
  CHECK(column(seen, "/d") == column(seen, "/file"));
}

KERNEL_CASE("paths are conditions and keys", "[words]") {
  const Outcome outcome = must({"ktrace", "hist", "vfs_write file:path", "--by", "file", "--where",
                                R"(file ~ "*/buffers")", "--", "chosen", "buffers", "paths"});
  CHECK_THAT(outcome.out, Contains("2  " + here() + "/buffers\n") && !Contains("mount"));
}

TYPES_CASE("@exit shows what a call wrote, and the old spelling says that it does not", "[words]") {
  const Outcome outcome = watch_chosen({"vfs_statx%return before=stat->size stat->size@exit",
                                        "do_pipe2%return in=fildes[0]@user fildes[1]@user@exit"},
                                       "results");
  CHECK(values_of("size", outcome.out) == Words{"1221"});
  CHECK(values_of("before", outcome.out) != Words{"1221"});
  CHECK(values_of("in", outcome.out) == Words{"-7"});
  CHECK(values_of("fildes", outcome.out) == Words{"5"});
  CHECK(std::ranges::count(base::words(outcome.err), "behind") == 1);
  CHECK_THAT(outcome.err, Contains("stat->size@exit"));
}

KERNEL_CASE("tracefs has @exit where its return probes keep the arguments", "[words]") {
  const std::string spec = "vfs_statx%return stat->size@exit";
  if (kernel_has_symbol("store_trace_entry_data")) {
    CHECK(values_of("size", trace(spec, {"chosen", "results"})) == Words{"1221"});
    CHECK(values_of("size", watch_chosen({spec, "--engine", "perf"}, "results").out) ==
          Words{"1221"});
  } else {
    CHECK_THAT(run({"kprobe", "add", spec}).err, Contains("does not keep until the return"));
  }
}

KERNEL_CASE("a string that the entry could not read is read at the return", "[words]") {
  const Outcome outcome = must(
      {"ktrace", "watch", "do_sys_openat2%return filename:string", "--", "known", "untouched"});
  CHECK(values_of("filename", outcome.out).back() == "\"/dev/null\"");
}

TYPES_CASE("flags have their names, also in a condition", "[words]") {
  const Outcome outcome =
      watch_chosen({"vfs_write f=(file->f_flags & ~0100000 & ~0400000 | 0x40000000):flags(O_) "
                    "all=file->f_flags:flags(O_) "
                    "mode=(file->f_mode & 3):flags(FMODE_) count",
                    "kmem:kmem_cache_alloc gfp=gfp_flags:flags", "--where",
                    "(all & O_APPEND && all & O_NOFOLLOW && count == 4) || gfp == GFP_KERNEL"},
                   "buffers");
  CHECK(values_of("f", outcome.out) == Words{"O_RDWR|O_APPEND|O_SYNC|0x40000000"});
  CHECK(values_of("mode", outcome.out) == Words{"FMODE_READ|FMODE_WRITE"});
  CHECK(values_of("gfp", outcome.out).at(0) == "GFP_KERNEL");
}

KERNEL_CASE("a buffer has its NULs, and says where it is cut", "[words]") {
  const auto events =
      json_lines(watch_chosen({"vfs_write buf:bytes[count] two=buf:bytes[2]",
                               "vfs_read%return buf@exit:bytes[$retval]", "--format", "json"},
                              "buffers")
                     .out);
  CHECK(column(events, "/fields/buf") == Json{"610062ff", "0062ff", std::string(8192, '1')});
  CHECK(events.at(0)["fields"]["two"] == "6100");
  CHECK_FALSE(events.at(0).contains("cut"));
  CHECK(events.at(2)["cut"] == Json{"buf"});
}

TYPES_CASE("a socket's address is shown by its family", "[words]") {
  const Words specs = {"security_socket_bind address:sockaddr"};
  CHECK(values_of("address", watch_chosen(specs, "bind").out) ==
        Words{"127.0.0.1:4242", "[::1]:80", "sock"});
  std::filesystem::remove("sock");
  CHECK(column(fields_seen(joined(specs, {"--where", "address.port == 80"}), "bind"), "/address") ==
        Json::array({{{"family", 10}, {"addr", "::1"}, {"port", 80}}}));
}

// These two watch all tasks, since a busy kernel leaves packets to ksoftirqd.
TYPES_CASE("a packet has its protocol, its addresses and its ports", "[words]") {
  const std::string text = watch_chosen({"-a", "net:netif_receive_skb skb:packet",
                                         "__tcp_transmit_skb skb:packet", "ip_send_skb skb:packet"},
                                        "packets")
                               .out;
  for (const char* packet :
       {"udp 127.0.0.1:44875 > 127.0.0.9:53 len=39\n", "udp [::1]:44875 > [::1]:53 len=59\n",
        "icmp 127.0.0.9 > 127.0.0.1 type=3 code=3 len=67\n",
        "icmp6 ::1 > ::1 type=1 code=4 len=107\n", "tcp 127.0.0.1:44875 > 127.0.0.9:53 len=60\n",
        "(network header not set) len=0\n"}) {
    CHECK_THAT(text, Contains(std::string(" skb=") + packet));
  }
}

TYPES_CASE("arithmetic finds a header, which is a whole struct", "[words]") {
  const auto seen = fields_seen(
      {"udp_rcv ((struct udphdr *)(skb->head + skb->transport_header))->dest "
       "h=*(struct iphdr *)(skb->head + skb->network_header) skb:packet",
       "-a", "--where", "h.protocol == 17 && h.ihl == 5 && h.tot_len == 39 && skb.dport == 53"},
      "packets");
  REQUIRE(seen.size() == 1);
  CHECK(seen[0]["dest"] == 53);
  CHECK(seen[0]["h"]["version"] == 4);
  CHECK(seen[0]["h"]["daddr"] == 0x7f000009);
  CHECK(seen[0]["skb"] == Json{{"proto", "udp"},
                               {"saddr", "127.0.0.1"},
                               {"sport", 44875},
                               {"daddr", "127.0.0.9"},
                               {"dport", 53},
                               {"len", 39}});
}

LIVE_CASE("a struct survives a recording, and reaches keys, CSV and handlers", "[words]") {
  must({"ktrace", "watch", "ip_send_check h=*iph", "-o", "kept.data", "--", "known", "send"});
  CHECK_THAT(must({"ktrace", "script", "-i", "kept.data"}).out,
             Contains("h={ihl=5, version=4, tot_len=33, ") && Contains("ttl=201, protocol=17, "));
  CHECK_THAT(must({"ktrace", "script", "-i", "kept.data", "--format", "csv"}).out,
             Contains(",h.ihl,h.version,h.tos,") && Contains(",5,4,0,33,"));
  CHECK_THAT(must({"ktrace", "hist", "ip_send_check h=*iph", "--by", "h.ttl,h.version,h.tot_len",
                   "--format", "json", "--", "known", "send"})
                 .out,
             Contains(R"({"h.ttl":201,"h.version":4,"h.tot_len":33})"));
}

KERNEL_CASE("a probe that stays has the types that tracefs can fetch, and refuses the others",
            "[words]") {
  const std::string text = trace(
      "vfs_write buf@user:bytes[4] mode=(file->f_mode & 3):flags(FMODE_) (count * 2 + 1) "
      "file->f_path",
      {"chosen", "buffers"});
  CHECK_THAT(text, Contains(" buf=610062ff mode=FMODE_READ|FMODE_WRITE arg3=9 f_path={mnt=0xffff"));
  CHECK(values_of("address", trace("security_socket_bind address:sockaddr", {"chosen", "bind"}))
            .at(1) == "[::1]:80");
  for (const auto& [spec, reason] :
       {std::pair("vfs_write current->pid", "the running task"),
        std::pair("vfs_write file:path", "cannot walk"),
        std::pair("sched:sched_switch next->pid", "is a tracepoint")}) {
    CHECK_THAT(run({"kprobe", "add", spec}).err, Contains(reason));
  }
}

TYPES_CASE("a tracepoint's arguments join its fields, or replace them", "[words]") {
  const std::string spec =
      "tracepoint:sched:sched_process_exec p->comm n=bprm->argc "
      "old_pid=(old_pid + 1) bprm->file:path";
  const Outcome outcome = must({"ktrace", "watch", spec, "-o", "kept.data", "--format", "json",
                                "--", "sh", "-c", "exec chosen results results"});
  const Json last = json_lines(outcome.out).back();
  const Json& fields = last["fields"];
  CHECK(last["event"] == "sched:sched_process_exec");
  CHECK(fields["comm"] == "chosen");
  CHECK(fields["n"] == 3);
  CHECK(fields["old_pid"] == fields["pid"].get<int>() + 1);
  CHECK_THAT(fields["filename"], Catch::Matchers::EndsWith("/workloads/chosen"));
  CHECK(fields["file"] == fields["filename"]);
  CHECK(must({"ktrace", "script", "-i", "kept.data", "--format", "json"}).out == outcome.out);
  CHECK_THAT(must({"kprobe", "vars", "sched:sched_switch"}).out,
             Contains("    struct task_struct *next\n"));
}

KERNEL_CASE("a tracepoint's arguments belong to its fields, whoever else records it", "[words]") {
  Background other(
      {"ktrace", "watch", "sched:sched_switch", "--engine", "perf", "--where", "prev_pid < 0"});
  other.await_message("watching");
  const auto events =
      json_lines(must({"ktrace", "watch", "sched:sched_switch from=prev->pid to=next->pid", "-a",
                       "-n", "100", "--format", "json"})
                     .out);
  REQUIRE(events.size() == 100);
  CHECK(column(events, "/fields/from") == column(events, "/fields/prev_pid"));
  CHECK(column(events, "/fields/to") == column(events, "/fields/next_pid"));
  other.finish(SIGINT);
}

}  // namespace
}  // namespace tests
