#include <fmt/core.h>

#include <random>

#include "tests/support/test.h"
#include "tests/trace/printer_check.h"
#include "tests/trace/recording.h"
#include "trace/format/event_format.h"
#include "trace/format/json.h"
#include "trace/format/json_writer.h"
#include "tracefs/notes.h"

namespace tests {
namespace {

using trace::format::Buffer;
using trace::format::Decoding;
using trace::format::EventFormat;
using Cells = std::vector<Cell>;

const trace::format::TracedKernel kKernel{.strings = {{0x500, "a constant"}}};

std::string text_of(std::string_view format, std::string_view payload,
                    Decoding decoding = Decoding::full) {
  Buffer out;
  EventFormat("test", format, kKernel, decoding).print(payload, out);
  return std::string(out.view());
}

std::string printed(std::string_view fields, std::string_view print_format, const Cells& values) {
  Recording recording;
  const int event = recording.tracepoint("test:event", fields, print_format);
  return text_of(recording.format(event), recording.payload(event, values));
}

TEST_CASE("numbers are spelt as printf spells them") {
  std::mt19937_64 random(1);
  Buffer out;
  for (int round = 0; round < 20000; ++round) {
    const std::uint64_t number = random() >> random() % 64;

    out.clear();
    out.add_hex(number);
    out.add_decimal(number);
    out.add_signed(static_cast<std::int64_t>(0 - number));
    const std::string expected =
        fmt::format("{0:x}{0}{1}", number, static_cast<std::int64_t>(0 - number));
    if (out.view() != expected) REQUIRE(out.view() == expected);
  }
  CHECK(out.size() > 0);
}

TEST_CASE("the compiled printer equals libtraceevent") {
  const std::string print_format = GENERATE(
      R"("%d %u %x %lx %llu %hd %hhu %zu %o %X", REC->a, REC->a, REC->b, REC->c, REC->c, REC->a, REC->a, REC->c, REC->b, REC->a)",
      R"("%08lx|%-8d|%#x|%#016lx|%5u|%03d|%.4x|%0*llx|100%%", REC->c, REC->a, REC->b, REC->c, REC->b, REC->a, REC->b, 12, REC->c)",
      R"("%s %-20s %.*s %s %3s", REC->comm, __get_str(name), REC->b, __get_str(name), REC->a ? "yes" : "no", "x")",
      R"("%s %s", __print_flags(REC->b & 0xff, "|", {1, "A"}, {6, "BC"}, {1 << 4, "E"}), __print_symbolic(REC->a, {0, "ZERO"}, {1, "ONE"}))",
      R"("%u:%u %lu", (unsigned int)(REC->c >> 20), (u8)REC->c, REC->c / 3 + REC->b * 2 - (REC->a == 1 || !REC->b))",
      R"("%p %pS %ps %s", REC->p, (void *)REC->c, REC->p, REC->p)",
      R"("%s %s %s %u", __print_hex(REC->bytes, 4), __print_hex_str(REC->bytes, REC->b), __print_array(REC->bytes, 2, 2), REC->bytes[3])");
  Recording recording;
  const int event = recording.tracepoint(
      "test:event",
      "int a; u32 b; u64 c; void * p; char comm[16]; u8 bytes[8]; __data_loc char[] name",
      print_format);
  int compared = 0;
  CHECK(printer_difference("test", recording.format(event), 2000, compared) == "");
  CHECK(compared == 1);
}

TEST_CASE("what libtraceevent gets wrong or cannot parse is printed truly") {
  CHECK(printed("short adjust", R"("adjust=%d", REC->adjust)", {-536}) == "adjust=-536");
  CHECK(printed("char kind; int n", R"("%c %d", REC->kind, REC->n)", {'R', 5}) == "R 5");
  CHECK(printed("int n; int d", R"("%d", REC->n / REC->d)", {5, 0}) == "0");
  CHECK(printed("int n; u8 b[2]; __data_loc char[] s", R"("%s", unknown_helper(REC->n))",
                {-3, "\1\2", "x"}) == R"(n=-3 b={1,2} s="x")");
}

TEST_CASE(
    "a format that crashes libtraceevent's parser is printed as fields, and spoils no other") {
  const std::string damaged = GENERATE(R"("%s", __print_flags(REC->gone, "|", {1, "A"}))",
                                       R"("%s", __print_symbolic(REC->gone, {1, "A"}))");
  Recording recording;
  const int first = recording.tracepoint("test:first", "int n", damaged);
  const int sound = recording.tracepoint("test:sound", "int n", R"("got %d", REC->n)");
  const int last = recording.tracepoint("test:last", "int n", damaged);
  recording.sample(first, {1, 7, 0, {1}});
  recording.sample(sound, {2, 7, 0, {2}});
  recording.sample(last, {3, 7, 0, {3}});
  CHECK(squeezed(recording.output({"script", "-F", "trace"})) == Words{"n=1", "got 2", "n=3"});
}

TEST_CASE("addresses are left to libtraceevent, unless a count would crash it") {
  const std::string print_format =
      R"("%pI4 %s", REC->address, __print_hex(REC->address, REC->size))";
  CHECK(printed("u8 address[4]; u32 size", print_format, {"\x0a\x01\x02\x03", 2}) ==
        "10.1.2.3 0a 01");
  CHECK(printed("u8 address[4]; u32 size", print_format, {"\x0a\x01\x02\x03", 1 << 30}) ==
        "address={10,1,2,3} size=1073741824");
}

TEST_CASE("a pointer to a constant string shows the string") {
  CHECK(printed("const char * s", R"("%s", REC->s)", {0x500}) == "a constant");
}

TEST_CASE("a probe's values have their size and sign, and a string that was not read is a fault") {
  Recording recording;
  const int event = recording.probe(
      "probe:f", "s8 a; s16 b; u32 c; u64 p; __data_loc char[] s; u16 v[2]",
      R"("a=%d b=%d c=%u p=0x%Lx s=\"%s\" v={%u,%u}", REC->a, REC->b, REC->c, REC->p, __get_str(s), REC->v[0], REC->v[1])");
  const auto text = [&](const Cell& string) {
    return text_of(recording.format(event),
                   recording.payload(event, {0xf00, -3, -300, -1, 0xabc, string, 0x20001}));
  };
  CHECK(text("hi") == R"((f00) a=-3 b=-300 c=4294967295 p=0xabc s="hi" v={1,2})");
  CHECK_THAT(text(""), Contains(R"(s="")"));
  CHECK_THAT(text(40), Contains("s=(fault)"));
  CHECK_THAT(text(0x100'7000), Contains("s=(fault)"));
  CHECK_THAT(text_of(recording.format(event), recording.payload(event, {}).substr(0, 17)),
             Contains("a=0 b=(fault)"));
}

TEST_CASE("kprobe's values take the place of the recorded fields") {
  const auto [value, x, expected] = GENERATE(table<std::string, std::int64_t, std::string>({
      {"y s32 $x 5 add", -8, "y=-3"},
      {"y u8 $x 1 add", 255, "y=0"},
      {"y u32 1 $x udiv", 0, "y=(fault)"},
      {"x @errno", -22, "x=-22 (EINVAL)"},
      {"x @errno", -512, "x=-512 (ERESTARTSYS)"},
      {"x @errno", 0x1000, "x=0x1000"},
      {"y u8 $x @bool", 1, "y=true"},
      {"y s32 $x @enum=IDLE=0,GONE=-1", -1, "y=GONE"},
      {"y s32 $x @enum=IDLE=0", 9, "y=9"},
      {"y u32 $x @ipv4", 0x7f000001, "y=127.0.0.1"},
      {"y u16 $x @oct", 0644, "y=0644"},
      {"y u32 7 @guard=x", 0, "y=(fault)"},
      {"y u32 7 @guard=x", 0x7000, "y=7"},
  }));
  Recording recording;
  const int event = recording.probe("probe:f", "u64 x", R"("x=0x%Lx", REC->x)");
  const std::string format =
      tracefs::attach_values(recording.format(event), {schema::parse_value(value)});
  const std::string payload = recording.payload(event, {1, x});
  CHECK(text_of(format, payload) == "(1) " + expected);
  CHECK(text_of(format, payload, Decoding::raw) ==
        fmt::format("(1) x={:#x}", static_cast<std::uint64_t>(x)));
}

TEST_CASE("a probe's array of strings and a system call's int have their types") {
  const std::string head = "name: e\nID: 1\nformat:\n";
  const std::string strings = Bytes().u64(9).u32(2 << 16 | 16).u32(0).padded("a").bytes;
  CHECK(
      text_of(
          head +
              "\tfield:unsigned long __probe_ip;\toffset:0;\tsize:8;\tsigned:0;\n"
              "\tfield:__data_loc char[][2] argv;\toffset:8;\tsize:8;\tsigned:1;\n\n"
              R"x(print fmt: "(%lx) argv={\"%s\",\"%s\"}", REC->__probe_ip, __get_str(argv[0]), __get_str(argv[1]))x",
          strings) == R"((9) argv={"a",(fault)})");
  const EventFormat call("syscalls",
                         head +
                             "\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\n"
                             "\tfield:int __syscall_nr;\toffset:4;\tsize:4;\tsigned:1;\n"
                             "\tfield:int dfd;\toffset:8;\tsize:8;\tsigned:0;\n\n"
                             R"x(print fmt: "dfd: 0x%08lx", ((unsigned long)(REC->dfd)))x",
                         kKernel);
  const std::string payload = Bytes().u64(257).u64(0xffffffffffffff9c).bytes;
  Buffer out;
  call.print(payload, out);
  CHECK(out.view() == "dfd: 0xffffffffffffff9c");
  CHECK(static_cast<int>(call.find("dfd")->read(payload).number()) == -100);
}

TEST_CASE("the JSON writer puts commas between values at every depth, and none between lines") {
  trace::format::Buffer out;
  trace::format::JsonWriter json(out);
  json.begin_object().member("a\"", -1).key("rows").begin_array();
  json.begin_array().end_array().value(std::optional<int>()).value("text").value(true);
  json.end_array().member("sum", trace::format::Wide{1} << 64).end_object().end_line();
  json.value(trace::format::JsonWriter::Percent{12.5}).end_line();
  CHECK(out.view() == R"({"a\"":-1,"rows":[[],null,"text",true],"sum":18446744073709551616})"
                      "\n12.5000\n");
}

TEST_CASE("JSON text is valid whatever the bytes") {
  CHECK(trace::format::json_text("a\"\\\n\x1b\x7f\xff\xc2\x9b é") ==
        R"("a\"\\\n\u001b\u007f\\xff\u009b é")");
}

}  // namespace
}  // namespace tests
