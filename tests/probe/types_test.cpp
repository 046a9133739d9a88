#include <fmt/core.h>

#include "probe/pairs.h"
#include "probe/query/completion.h"
#include "tests/probe/offline.h"

namespace tests {
namespace {

using Pairs = std::pair<std::string, std::string>;

/// The number that a value of constants folds to, with its type: "3:s32".
std::string folded(const std::string& expression) {
  static Offline program = Offline::program("values-gcc-O2");
  const std::string field = program.fields(fmt::format("scale x=({})", expression));
  return field.substr(field.find('\\') + 1);
}

template <typename Number>
std::string as_compiled(Number number) {
  const auto promoted = +number;
  return fmt::format("{}:{}{}", static_cast<std::int64_t>(promoted),
                     std::is_signed_v<decltype(promoted)> ? 's' : 'u', 8 * sizeof promoted);
}

#define CHECK_AS_IN_C(expression) CHECK(folded(#expression) == as_compiled(expression))

#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wsign-compare"

// NOLINTBEGIN: these are odd on purpose.
TEST_CASE("arithmetic gives what the compiler gives") {
  CHECK_AS_IN_C(1 + 2 * 3 - 4 - 5);
  CHECK_AS_IN_C(-7 / 2);
  CHECK_AS_IN_C(-7 % 3);
  CHECK_AS_IN_C(-7 / 2U);
  CHECK_AS_IN_C(-7L / 2U);
  CHECK_AS_IN_C(-1 < 1U);
  CHECK_AS_IN_C(-1L < 1U);
  CHECK_AS_IN_C(-1 > 1UL);
  CHECK_AS_IN_C(0xffffffff + 1);
  CHECK_AS_IN_C(4294967295 + 1);
  CHECK_AS_IN_C(0644 & ~022);
  CHECK_AS_IN_C(1 << 4 | 3 & 6 ^ 1);
  CHECK_AS_IN_C(-16 >> 2);
  CHECK_AS_IN_C(~0U >> 28);
  CHECK_AS_IN_C(1 == 2 || 3 >= 3 && !0);
  CHECK_AS_IN_C(0 ? 1 : 2 <= 1 ? 3 : 4L);
  CHECK_AS_IN_C((unsigned char)300 - 45);
  CHECK_AS_IN_C((signed char)(100 + 100) * 2);
  CHECK_AS_IN_C(sizeof(short) * sizeof(char*));
}
// NOLINTEND

TEST_CASE("a pointer steps by what it points to") {
  Offline program = Offline::program("values-gcc-O2");
  CHECK(program.fields("untyped x=*(position + 2) y=*((char *)data + 3) z=position[1 + 2]") ==
        "x=+16(%dx):s64 y=+3(%di):s8 z=+24(%dx):s64");
  CHECK(program.fields("scale x=(n * n)") ==
        "x__1=%di:x64 | $x__1 32 shl 32 sar $x__1 32 shl 32 sar mul");
}

TEST_CASE("a struct is its bytes, and the places of its members") {
  Offline program({.binary = fixture("values-gcc-O2"),
                   .btf = GENERATE(as<std::string>(), "", fixture("values.btf"))});
  CHECK(program.fields("send_packet p->at") == "at=+28(%di):x32[1]");
  CHECK(to_text(program.resolve("send_packet p->at").probes[0].values[0]) ==
        "at @struct @member=1,x,s16,0,2,0,0 @member=1,y,s16,2,2,0,0");
  const schema::Value whole = program.resolve("send_packet *p").probes[0].values[0];
  CHECK_THAT(to_text(whole), Contains("@member=1,offset,s32,16,1,3,5 ") &&
                                 Contains("@member=2,y,s16,30,2,0,0 ") &&
                                 Contains("@member=1,name,text,32,8,0,0 "));
  CHECK(schema::parse_value(to_text(whole)) == whole);
  CHECK_THAT(program.warnings("send_packet p->*"), Contains("leaves out") && Contains("grid"));
}

TEST_CASE("a char array is a string, whatever its name") {
  CHECK_THAT(Offline::kernel().fields("ip_rcv skb->cb"), Catch::Matchers::EndsWith(":string"));
  CHECK_THAT(Offline::kernel().warnings("ip_rcv skb->cb"), Contains(":bytes"));
  CHECK_THAT(Offline::kernel().fields("ip_rcv skb->cb:bytes"),
             Catch::Matchers::EndsWith(":x64[6]"));
}

TEST_CASE("flags come from the architecture, or from an enum of masks or of bit numbers") {
  const auto names = [](Offline& target, const std::string& spec) {
    return to_text(target.resolve(spec).probes[0].values[0]);
  };
  Offline x86 = Offline::program("values-gcc-O2");
  Offline arm64 = Offline::program("values-arm64-O2");
  CHECK_THAT(names(x86, "scale n:flags(O_)"),
             Contains("O_RDONLY=0/3,") && Contains("O_DIRECT=16384,"));
  CHECK_THAT(names(arm64, "scale n:flags(O_)"), Contains("O_DIRECTORY=16384,"));
  CHECK_THAT(names(Offline::kernel(), "handle_mm_fault flags:flags(FAULT_FLAG_)"),
             Contains("FAULT_FLAG_WRITE=1,FAULT_FLAG_MKWRITE=2,"));
  CHECK_THAT(names(Offline::kernel(), "vfs_read count:flags(pageflags)"),
             Contains("PG_locked=1,PG_referenced=2,PG_uptodate=4,"));
}

TEST_CASE("for people, the kernel's usual types are decoded unasked") {
  const auto display = [](const std::string& spec, bool decodes_unasked) {
    return probe::resolve_taps(probe::parse_spec(spec), Offline::kernel().targets(), {},
                               decodes_unasked)
        .all.at(0)
        .plan.outputs()
        .at(0)
        .display;
  };
  using enum schema::Display;
  for (const auto& [spec, wanted] : {std::pair("vfs_read file->f_mode", flags),
                                     {"vfs_read file->f_flags", flags},
                                     {"handle_mm_fault vma->vm_flags", flags},
                                     {"vfs_read file->f_inode->i_mode", octal},
                                     {"vfs_read file->f_inode->i_rdev", device},
                                     {"vfs_read $params", path},
                                     {"inet_bind ((struct sockaddr_in *)uaddr)->sin_addr", ipv4}}) {
    CAPTURE(spec);
    CHECK(display(spec, true) == wanted);
    CHECK(display(spec, false) != wanted);
  }
  CHECK(display("vfs_statfs buf->f_flags", true) == plain);
  CHECK(display("vfs_read file", true) == error);
}

TEST_CASE("a value or a type that is misused gets a caret and the cure") {
  const auto [spec, caret, cure] = GENERATE(table<std::string, std::string, std::string>({
      {"vfs_read count:path", "count", "struct file, path or dentry"},
      {"vfs_read count:flags(OO_)", "OO_", "did you mean 'O_'"},
      {"vfs_read count:flags", "flags", "flags(O_)"},
      {"vfs_read file:packet", "file", "struct sk_buff"},
      {"vfs_read file:sockaddr", "file", "struct sockaddr"},
      {"vfs_read buf:bytes", "bytes", "bytes[count]"},
      {"vfs_read buf:bytes[4097]", "bytes", "1 to 4096"},
      {"vfs_read buf:u8[count]", "count", "bytes[COUNT]"},
      {"vfs_read *pos@exit", "@exit", "vfs_read%return"},
      {"vfs_read count+1", "+", "parentheses"},
      {"vfs_read (count / 0)", "0", "divides by zero"},
      {"vfs_read (buf * 2)", "*", "cast it"},
      {"vfs_read (09)", "09", "octal"},
      {"ip_send_check (iph->tot_len - 20)", "iph->tot_len", "ntohs(iph->tot_len)"},
      {"vfs_read this_cpu_ptr(&jiffies)", "jiffies", "not a per-CPU variable"},
      {"vfs_read runqueues.nr_running", "runqueues.nr_running", "this_cpu_ptr(&NAME)"},
      {"vfs_read strlen(buf)", "strlen", "cannot call"},
  }));
  CAPTURE(spec);
  try {
    (void)probe::resolve_taps(probe::parse_spec(spec), Offline::kernel().targets(), {});
    FAIL("it was accepted");
  } catch (const base::Error& error) {
    CHECK(error.diagnostic().span.text() == caret);
    CHECK_THAT(render(error.diagnostic()), Contains(cure));
  }
}

TEST_CASE("a program has no current") {
  CHECK_THAT(Offline::program("values-gcc-O2").error("scale current->pid"),
             Contains("^~~~~~~") && Contains("only the kernel's probes"));
}

TEST_CASE("a return keeps the parameters that were passed on the stack") {
  Offline program = Offline::program("values-gcc-O2");
  const probe::Tap tap =
      probe::resolve_taps(probe::parse_spec("eight%return g@exit"), program.targets(), {})
          .all.at(0);
  CHECK(tap.plan.outputs().at(0).source.kind == probe::Expr::Kind::at_entry);
  CHECK(tap.entry_registers().size() == 1);
}

TEST_CASE(
    "completion knows current, a tracepoint's arguments, the types and what is in parentheses") {
  const auto [typed, word] =
      GENERATE(values<Pairs>({{"vfs_read cur", "current"},
                              {"vfs_read current->cred->", "uid"},
                              {"vfs_read (count + file->f_", "f_pos"},
                              {"vfs_read this_cpu_ptr(&runqueues)->", "nr_running"},
                              {"vfs_read file:pa", "path"},
                              {"vfs_read count:flags(", "O_"},
                              {"vfs_read%return *pos@", "exit"},
                              {"sched:sched_switch ", "next"},
                              {"sched:sched_switch next->mm->", "total_vm"}}));
  CAPTURE(typed);
  CHECK(std::ranges::count(probe::complete(typed, Offline::kernel().targets()).words, word) == 1);
}

}  // namespace
}  // namespace tests
