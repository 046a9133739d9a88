#include <random>

#include "probe/naming.h"
#include "tests/probe/offline.h"

namespace tests {
namespace {

using Pairs = std::pair<std::string, std::string>;

TEST_CASE("a spec as people type or paste it gives the same probe as the tidy one") {
  const auto [typed, tidy] = GENERATE(values<Pairs>({
      {"vfs_read()", "vfs_read"},
      {"vfs_read () count", "vfs_read count"},
      {"vfs_read+0x5", "vfs_read+5"},
      {"[   12.345678]  ? vfs_read+0x5", "vfs_read+5"},
      {"RIP: 0010:vfs_read+0x5", "vfs_read+5"},
      {"[<ffffffff8134e865>] vfs_read+0x5", "vfs_read+5"},
      {"vmlinux:vfs_read", "vfs_read"},
      {"vfs_read:012", "vfs_read:12"},
      {"vfs_read : 12", "vfs_read:12"},
      {"vfs_read:12@read_write.c", "vfs_read:12"},
      {"vfs_read@./fs/read_write.c", "vfs_read"},
      {"vfs_read %return", "vfs_read%return"},
      {"vfs_read file -> f_mode", "vfs_read file->f_mode"},
      {"vfs_read (*file).f_mode", "vfs_read file->f_mode"},
      {"vfs_read file[0].f_mode", "vfs_read file->f_mode"},
      {"vfs_read n = count : x32", "vfs_read n=count:x32"},
      {"vfs_read count, pos,", "vfs_read count pos"},
      {"\xef\xbb\xbf vfs_read\tcount\xc2\xa0pos\r\n", "vfs_read count pos"},
      {"mine = vfs_read", "mine=vfs_read"},
      {"vfs_read a=%rdi", "vfs_read a=%di"},
      {"vfs_read;\"ret = rw_verify_area(*\"", "vfs_read;ret*=*rw_verify_area*"},
      {"vfs_read buf:string@user", "vfs_read buf:ustring"},
  }));
  CAPTURE(typed);
  CHECK(Offline::kernel().definitions(typed) == Offline::kernel().definitions(tidy));
}

TEST_CASE("a point's parts are told apart") {
  const probe::Point oops = probe::parse_spec("xfs_file_read_iter+0x5/0x2d0 [xfs 0123abcd]").point;
  CHECK(oops.name.text == "xfs_file_read_iter");
  CHECK(oops.module.text == "xfs");
  CHECK(oops.offset == 5);
  CHECK(oops.symbol_size == 0x2d0);
  CHECK(probe::parse_spec("xfs:xfs_file_read_iter").point.module.text == "xfs");

  const probe::Point compiler = probe::parse_spec("fs/read_write.c:470:5:").point;
  CHECK(compiler.file.text == "fs/read_write.c");
  CHECK(compiler.line == 470);
  CHECK(compiler.column == 5);
  CHECK(probe::parse_spec("\"my c++/a b.cpp\":3").point.file.text == "my c++/a b.cpp");

  const std::string name = GENERATE(
      "main.(*Ledger).Add", "github.com/a/b-c.Run", "app::Store::operator<<", "app::Store::~Store",
      "twice<char *, std::pair<int, int>>", "getname_flags.part.0", "operator*");
  const probe::Point point = probe::parse_spec(name + "%return").point;
  CHECK(point.name.text == name);
  CHECK(point.is_return);
  CHECK_FALSE(names_many(point));
}

TEST_CASE("a syntax error has a caret where it lies") {
  const auto [spec, expected] = GENERATE(values<Pairs>({
      {"vfs_read file->", "expected a member's name\n  vfs_read file->\n                 ^"},
      {"vfs_read a[1", "expected ']'\n  vfs_read a[1\n              ^"},
      {"vfs_read:x.y:", "expected a line number"},
      {"vfs_read+", "expected an offset in bytes"},
      {"vfs_read%retrun", "expected %return"},
      {"vfs_read:3%return", "a function takes one of"},
      {"vfs_read count * 2", "expected a variable"},
      {"vfs_read count * pos", "cannot be multiplied"},
      {"vfs_read;ret = 0", "a pattern ends at the first space"},
      {"vfs_read+99999999999999999999", "too large"},
      {"", "expected a function"},
  }));
  CHECK_THAT(error_of([&, &text = spec] { return probe::parse_spec(text); }), Contains(expected));
}

TEST_CASE("a spec past the limits is refused at once") {
  const auto error = [](const std::string& spec) {
    return error_of([&] { return probe::parse_spec(spec); });
  };
  CHECK_THAT(error("f " + std::string(100000, 'a')), Contains("at most 16384 bytes"));
  CHECK_THAT(error("f " + std::string(5000, '(') + 'a'), Contains("may nest 64 deep"));
  CHECK_THAT(error("f " + std::string(5000, '*') + 'a'), Contains("operators in all"));
  std::string chain = "f a";
  for (int step = 0; step < 3000; ++step) chain += "->b";
  CHECK_THAT(error(chain), Contains("at most 64 steps"));
  CHECK(error("f " + std::string(30, '(') + 'a' + std::string(30, ')')) == "no error");
}

TEST_CASE("a file of specs may have CRLF, a byte-order mark, blank lines and comments") {
  const auto specs = probe::parse_spec_file(
      "\xef\xbb\xbf# reads\r\n\r\n  vfs_read count  # bytes\r\n \t\r\nvfs_write", "my.specs");
  REQUIRE(specs.size() == 2);
  CHECK(specs[0].span.text() == "vfs_read count");
  CHECK(specs[1].span.source->origin == "my.specs:5");
  CHECK_THAT(error_of([] { return probe::parse_spec_file("a\nb->", "my.specs"); }),
             Contains("my.specs:2"));
}

TEST_CASE("any jumble of a spec's words is resolved or refused, and never gives a second line") {
  const std::vector<std::string> words = {"send_packet ",
                                          "p",
                                          "->",
                                          ".",
                                          "*",
                                          "&",
                                          "(",
                                          ")",
                                          "[",
                                          "]",
                                          "1",
                                          "-1",
                                          "next",
                                          "grid",
                                          "name",
                                          ":",
                                          "u8",
                                          "string",
                                          "=",
                                          " ",
                                          " ",
                                          "$params",
                                          "$retval",
                                          "%di",
                                          "+8(",
                                          "struct packet *",
                                          "\\",
                                          "\"",
                                          "#",
                                          "\n",
                                          "@",
                                          "counter",
                                          "container_of(",
                                          ","};
  Offline program = Offline::program("values-gcc-O2");
  std::mt19937 random(7);
  int resolved = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string spec = words[0];
    for (auto count = 1 + random() % 6; count > 0; --count)
      spec += words[1 + random() % (words.size() - 1)];
    CAPTURE(spec);
    if (program.error(spec) != "no error") continue;
    const std::string line = program.definitions(spec);
    REQUIRE(line.find_first_of("#\n") == line.size() - 1);
    ++resolved;
  }
  CHECK(resolved > 100);
}

TEST_CASE("a name that is too long is cut to one that stays the same") {
  const std::string name = "a_name_of_seventy_characters_which_is_more_than_the_kernel_can_take_in";
  Offline program = Offline::program("values-gcc-O2");
  CHECK(program.resolve(name).probes[0].event().name.size() == 63);
  CHECK_THAT(program.resolve(name + "%return").probes[0].event().name,
             Catch::Matchers::EndsWith("__return"));
  CHECK(probe::to_identifier("foobar.........", 63) == "foobar");
  CHECK(probe::to_identifier(name + "1", 63) != probe::to_identifier(name + "2", 63));
  CHECK_THAT(program.error(name + "=main"), Contains("use up to 63 letters"));
}

}  // namespace
}  // namespace tests
