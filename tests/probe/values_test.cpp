#include "tests/probe/offline.h"

namespace tests {
namespace {

using Pairs = std::pair<std::string, std::string>;

probe::TargetChoice values_from(const std::string& kind) {
  if (kind == "btf") return {.binary = fixture("values-gcc-O2"), .btf = fixture("values.btf")};
  return {.binary = fixture("values-" + kind)};
}

// The offsets follow from the structs of values.c and the System V ABI.
TEST_CASE("a fetch has its member's place, size and sign, whatever describes the types") {
  Offline program(values_from(
      GENERATE("gcc-O0", "gcc-O2", "dwarf4", "clang-O0", "clang-O2", "split", "dwz", "btf")));
  CAPTURE(program.targets().choice().binary, program.targets().choice().btf);
  for (const auto& [spec, fields] : std::vector<Pairs>{
           {"send_packet p", "p=%di:x64"},
           {"send_packet p->ttl p->delta", "ttl=+0(%di):u8 delta=+2(%di):s16"},
           {"send_packet p->next->delta", "delta=+2(+8(%di)):s16"},
           {"send_packet p->low p->wide", "low=+16(%di):b3@0/32 wide=+16(%di):b40@8/64"},
           {"send_packet p->offset",
            "offset__1=+16(%di):x32 | $offset__1 3 shr 31 and 59 shl 59 sar"},
           {"send_packet p->number p->bytes[1] p->at.y",
            "number=+24(%di):s32 bytes=+25(%di):u8 y=+30(%di):s16"},
           {"send_packet p->name p->note p->note:string",
            "name=+32(%di):string note=+40(%di):x64 note_1=+0(+40(%di)):string"},
           {"send_packet p->id p->next->id", "p_id=+4(%di):u32 p_next_id=+4(+8(%di)):u32"},
           {"send_packet p->id:x p->ttl:s p->note:x8[4]",
            "id=+4(%di):x32 ttl=+0(%di):s8 note=+0(+40(%di)):x8[4]"},
           {"send_packet p->delta:s64", "delta__1=+2(%di):x16 | $delta__1 48 shl 48 sar"},
           {"send_packet &p->id", "addr_id__1=%di:x64 | $addr_id__1 4 add"},
           {"untyped ((struct packet *)data)->id *position",
            "id=+4(%di):u32 deref_position=+0(%dx):s64"},
           {"untyped container_of(link, struct packet, link)->ttl", "ttl=-80(%si):u8"},
           {"scale n", "n=%di:s32"},
           {"eight a f g h", "a=%di:s64 f=%r9:s64 g=+8(%sp):s64 h=+16(%sp):s16"},
           {"by_value p.to b.words[3] after", "to=%si:s64 words=+32(%sp):s64 after=%dx:s32"},
           {"narrow%return $retval", "retval=$retval:s8"},
           {"make_pair%return $retval.left $retval.right", "left=$retval:s64 right=%dx:s32"},
       }) {
    CAPTURE(spec);
    CHECK(program.fields(spec) == fields);
  }
  CHECK_THAT(program.error("scale f"), Contains("vector register"));
  if (program.targets().choice().btf.empty()) {
    CHECK(program.fields("send_packet p->grid[1][2] row=p->grid[1]") ==
          "grid=+68(%di):s32 row=+60(%di):s32[3]");
  } else {
    CHECK(program.fields("send_packet p->grid[5]") == "grid=+68(%di):s32");
    CHECK_THAT(program.error("send_packet p->grid[1][2]"), Contains("one dimension"));
  }
}

// These follow from AAPCS64.
TEST_CASE("arm64 has its own registers and its own stack") {
  Offline program(values_from(GENERATE("arm64-O0", "arm64-O2", "arm64-clang")));
  CAPTURE(program.targets().choice().binary);
  CHECK(program.fields("send_packet p->next->delta") == "delta=+2(+8(%x0)):s16");
  CHECK(program.fields("sizes $params") == "a=%x0:s8 b=%x1:u16 c=%x2:s32 d=%x3:u64 e=%x4:u8");
  CHECK(program.fields("eight a h") == "a=%x0:s64 h=%x7:s16");
  CHECK(program.fields("scale n $arg9") == "n=%x0:s32 arg9=+0(%sp):x64");
  CHECK(program.fields("by_value p.to after") == "to=%x1:s64 after=%x3:s32");
  CHECK(program.fields("make_pair%return $retval.right") == "right=%x1:s32");
  CHECK(program.resolve("%fixture:mark").probes[0].values.size() == 4);
  CHECK_THAT(program.error("scale f"), Contains("vector register"));
  CHECK_THAT(program.error("scale+2"), Contains("middle of an instruction"));
  CHECK_THAT(program.error("scale %di"), Contains("arm64 has no register %di"));
}

TEST_CASE("a line has its own block's variables, though its mark lies before that block's code") {
  Offline program = Offline::program("values-arm64-O2");
  // There the outer x is in x0, and the inner one is made from a global.
  CHECK_THAT(program.fields("shadow;*//inner x"), !Contains("%x0"));
}

TEST_CASE("BTF places arm64's arguments by its calling convention") {
  Offline program({.binary = fixture("values-arm64-O2"), .btf = fixture("values.btf")});
  CHECK(program.fields("by_value p.to b.words[3] after") ==
        "to=%x1:s64 words=+24(%x2):s64 after=%x3:s32");
  CHECK(program.fields("scale n") == "n=%x0:s32");
}

TEST_CASE("a value that cannot be fetched truly is refused with the reason") {
  const auto [spec, reason] = GENERATE(values<Pairs>({
      {"globals per_thread", "thread-local"},
      {"send_packet p->at:x", "fetch them all with p->at.*"},
      {"by_value p", "not in memory here"},
      {"send_packet p->grid[2][0]", "has only 2 elements"},
      {"send_packet &p->low", "has no address"},
      {"send_packet &p", "not in memory"},
      {"send_packet p->id:string", "not a pointer or an array"},
      {"send_packet p:string", "not a string"},
      {"send_packet p->x", "did you mean 'at.x'"},
      {"send_packet p->at->x", "use ."},
      {"send_packet p->id:u33", "did you mean 'u32'"},
      {"send_packet p->id:b9@30/32", "do not fit"},
      {"send_packet a=p a=p->id", "two values are named 'a'"},
      {"send_packet common_pid=p", "reserved"},
      {"send_packet $retval", "only in a return probe"},
      {"send_packet%return $retval", "returns nothing"},
      {"send_packet%return p", "gone when the function returns"},
      {"untyped data->id", "points to void"},
      {"untyped (struct pakcet *)data", "did you mean 'packet'"},
      {"a_name_of_seventy* h->x", "does not define 'struct hidden'"},
      {"send_packet "
       "p->next->next->next->next->next->next->next->next->next->next->next->next->next->next->id",
       "too deep for the kernel"},
  }));
  CAPTURE(spec);
  CHECK_THAT(Offline::program("values-gcc-O2").error(spec), Contains(reason));
}

TEST_CASE("an unoptimized local is not live before its line has run") {
  Offline program(values_from(GENERATE("gcc-O0", "clang-O0")));
  CHECK_THAT(program.error("computed y"), Contains("not yet live") && Contains("computed:2"));
  CHECK_THAT(program.error("computed:1 y"), Contains("not yet live"));
  CHECK_THAT(program.error("computed+1 x"), Contains("still setting up its frame"));
  CHECK_THAT(program.error("loop:1 i"), Contains("not yet live"));
}

TEST_CASE("a computed variable gets no field of its own name") {
  CHECK(Offline::program("values-gcc-O2").fields("computed y limit") ==
        "y__1=%di:x64 limit=\\42:s32 | $y__1 5 add");
}

TEST_CASE("guards record each pointer of a chain once") {
  const tracefs::Probe probe =
      Offline::program("values-gcc-O2")
          .resolve("send_packet p p->next->delta p->next->id", false, {.with_guards = true})
          .probes[0];
  CHECK(probe.sites[0].definition.arguments.back() ==
        tracefs::Argument{"delta__1", "+8(%di)", "x64"});
  CHECK(probe.values[0].guards.empty());
  CHECK(probe.values[1].guards == std::vector<std::string>{"p", "delta__1"});
  CHECK(probe.values[2].guards == probe.values[1].guards);
}

TEST_CASE("guards that do not fit the kernel's 128 fields are not dropped") {
  std::string spec = "send_packet";
  for (int index = 0; index < 70; ++index) spec += fmt::format(" v{0}=+0(+{0}(%di))", index);
  Offline program = Offline::program("values-gcc-O2");
  CHECK(program.error(spec) == "no error");
  CHECK_THAT(error_of([&] { return program.resolve(spec, false, {.with_guards = true}); }),
             Contains("with the pointers that tell of faults, and the kernel allows 128"));
}

TEST_CASE("strings that could outgrow the kernel's buffer draw a warning") {
  const std::string two = "__x64_sys_execve a=argv[0]:ustring b=argv[1]:ustring";
  CHECK_THAT(Offline::kernel().warnings(two + " c=argv[2]:ustring"),
             Contains("the 3 strings") && Contains("drops the event"));
  CHECK(Offline::kernel().warnings("__x64_sys_execve a=argv[0]:ustring").empty());
}

TEST_CASE("the kernel's values come out right on each kernel") {
  Offline& kernel = Offline::kernel(GENERATE(from_range(kernel_series())));
  CHECK(kernel.fields("vfs_read foo=file count") == "foo=%di:x64 count=%dx:u64");
  CHECK(kernel.fields("ip_send_check iph->ihl iph->version") ==
        "ihl=+0(%di):b4@0/8 version=+0(%di):b4@4/8");
  CHECK(kernel.fields("tcp_sendmsg sk->__sk_common.skc_dport") ==
        "skc_dport=+12(%di):u16 | $skc_dport 2 swap");
  CHECK(kernel.fields("tcp_sendmsg sk->sk_dport") == "sk_dport=+12(%di):u16 | $sk_dport 2 swap");
  CHECK(kernel.fields("__x64_sys_openat dfd filename") ==
        "dfd=+112(%di):s32 filename=+104(%di):x64");
  CHECK(kernel.fields("do_tcp_setsockopt%return $retval") == "retval=$retval:s32");
  CHECK(kernel.fields("vfs_read $arg3:u32 +8(%si) $comm s=%si:string") ==
        "arg3=$arg3:u32 arg2=+8(%si):x64 comm=$comm:string s=+0(%si):string");
  CHECK_THAT(kernel.fields("vfs_read jiffies"),
             Catch::Matchers::Matches("jiffies=@_text\\+[0-9]+:u64"));
  CHECK_THAT(kernel.fields("vfs_read file->f_count"), Catch::Matchers::EndsWith("(%di):s64"));
  CHECK_THAT(kernel.fields("vfs_read file->f_path"), Catch::Matchers::EndsWith("(%di):x64[2]"));
  CHECK_THAT(kernel.error("schedule runqueues.nr_running"), Contains("per-CPU"));
  CHECK_THAT(kernel.error("vfs_read ret"),
             Contains("not yet live") && Contains("it is live at vfs_read:"));
  CHECK_THAT(kernel.error("vfs_read cuont"), Contains("did you mean 'count'"));
  CHECK_THAT(kernel.error("vfs_read file->f_mdoe"), Contains("did you mean 'f_mode'"));
  CHECK_THAT(kernel.error("tcp_set_state sk->skc_daddr"),
             Contains("did you mean '__sk_common.skc_daddr'"));
  CHECK_THAT(kernel.error("tcp_sendmsg sk->sk_nothing"), Contains("has no member 'sk_nothing'"));
  CHECK_THAT(kernel.error("vfs_read count.hoge"), Contains("count is not a struct or union"));
  CHECK_THAT(kernel.error("vfs_read count->hoge"), Contains("count is not a struct or union"));
  CHECK_THAT(kernel.error("vfs_read file.f_mode"), Contains("use ->"));
}

TEST_CASE("a static of another file is not taken for a local in silence") {
  CHECK_THAT(Offline::kernel().warnings("vfs_read nr_files.count"), Contains("static variable"));
  CHECK(Offline::kernel().warnings("get_max_files nr_files.count").find("static variable") ==
        std::string::npos);
  CHECK(Offline::kernel().warnings("vfs_read jiffies").empty());
}

TEST_CASE("a member of a struct in registers comes from the piece that holds it") {
  const tracefs::ProbeSet resolution = Offline::kernel().resolve("ksys_lseek;*fdput_pos* f.file");
  for (const tracefs::ProbeSite& site : resolution.probes.at(0).sites)
    CHECK_THAT(site.definition.arguments.at(0).fetch, Catch::Matchers::StartsWith("%"));
}

TEST_CASE("sites that compute a value in different ways share an event") {
  const tracefs::ProbeSet resolution = Offline::kernel().resolve("vfs_statfs path");
  REQUIRE(resolution.probes.size() == 1);
  CHECK(resolution.probes[0].sites.size() == 3);
  CHECK_THAT(resolution.probes[0].values[0].formula, Contains("16 add select"));
  CHECK_THAT(Offline::kernel().warnings("vfs_statfs path"), Contains("vfs_statfs.part.0"));
}

TEST_CASE("a clone's result is not taken on trust") {
  CHECK_THAT(Offline::kernel().error("finish_task_switch%return $retval"),
             Contains("may have been optimized away"));
}

TEST_CASE("decoded types reach the notes") {
  const auto value = [](const std::string& spec) {
    return to_text(Offline::kernel().resolve(spec).probes[0].values[0]);
  };
  CHECK(value("vfs_read%return $retval") == "retval @errno");
  CHECK(value("vfs_read file->f_op->llseek") == "llseek @symbol");
  CHECK(value("vfs_read file->f_inode->i_mode:oct") == "i_mode @oct");
  CHECK(value("tcp_sendmsg sk->__sk_common.skc_daddr:ipv4") ==
        "skc_daddr u32 $skc_daddr 4 swap @ipv4");
  CHECK(value("tcp_sendmsg sk->__sk_common.skc_v6_daddr:ipv6") == "skc_v6_daddr @ipv6");
  CHECK_THAT(value("tcp_set_state state:enum(TCP_CLOSE)"),
             Contains("@enum=TCP_ESTABLISHED=1,TCP_SYN_SENT=2"));
  CHECK_THAT(value("vfs_read count:enum(pid_type)"), Contains("PIDTYPE_PID=0"));
}

}  // namespace
}  // namespace tests
