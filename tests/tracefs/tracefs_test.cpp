#include "tracefs/tracefs.h"

#include "schema/formula.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

namespace tests {
namespace {

using tracefs::ProbeKind;

/// Every field is the array {10, 11, 12}.
struct Sample final : schema::Formula::Fields {
  [[nodiscard]] std::optional<std::uint64_t> read(std::size_t /*field*/,
                                                  std::uint64_t index) const override {
    return index < 3 ? std::optional(10 + index) : std::nullopt;
  }
};

TEST_CASE("a kernel whose events have one site each is refused by that feature") {
  Scratch root;
  (void)root.write("kprobe_events", "");
  const tracefs::Tracefs tracefs(root.path());
  const auto require = [&] { tracefs.require(ProbeKind::kprobe); };
  (void)root.write("README", "  kprobe_events\t\t- Add/remove/show the kernel dynamic events\n");
  CHECK_THAT(error_of(require), Contains("several sites"));
  (void)root.write("README", "  kprobe_events\t\t- Create/append/remove/show\n");
  CHECK(error_of(require) == "no error");
}

TEST_CASE("a formula computes as C does, and knows when it cannot") {
  const auto value = [](std::string_view text) { return schema::Formula(text).evaluate(Sample()); };
  CHECK(value("$a 5 add") == 15U);
  CHECK(value("29 59 shl 59 sar") == static_cast<std::uint64_t>(-3));
  CHECK(value("-7 2 sdiv") == static_cast<std::uint64_t>(-3));
  CHECK(value("36895 2 swap") == 8080U);
  CHECK(value("-1 0 lt 2 $a[] 7 select") == 12U);
  CHECK_FALSE(value("3 $a[]"));
  CHECK_FALSE(value("1 0 udiv"));
  CHECK(value("0 1 0 udiv 7 select") == 7U);
  for (const char* malformed : {"", "add", "1 2", "1 2 frobnicate"})
    CHECK(error_of([&] { return value(malformed); }) != "no error");
}

TEST_CASE("sites are grouped by event, and counts follow the order of the definitions") {
  Scratch root;
  root.write(
      "kprobe_events",
      "p:probe/read _text+16 n=%dx:u64\np:probe/read _text+64 n=%bx:u64\nr8:other/read vfs_read\n");
  root.write("kprobe_profile", "  read 3 0\n  read 4 1\n  read 100 20\n");
  const tracefs::Tracefs tracefs(root.path());
  CHECK(tracefs.probes().at({"probe", "read"}).at(1).arguments.at(0) ==
        tracefs::Argument{"n", "%bx", "u64"});
  CHECK(tracefs.probes().at({"other", "read"}).at(0).max_active == 8);
  CHECK(tracefs.counts().at({"probe", "read"}).hits == 7);
  CHECK(tracefs.counts().at({"other", "read"}).misses == 20);
  CHECK_THAT(error_of([&] { tracefs.require(ProbeKind::uprobe); }),
             Contains("no uprobes") && Contains("CONFIG_UPROBE_EVENTS"));
}

TEST_CASE("notes count only for the definition that they were written for") {
  Scratch scratch;
  const tracefs::NoteFolder folder(scratch.path("notes"));
  const auto site = [](std::string_view line) {
    return std::vector{tracefs::parse_definition(line, ProbeKind::kprobe).value()};
  };
  const tracefs::Notes notes{
      "f y", {"f@f.c"}, {{.name = "y", .type = "s32", .formula = "$y__1 5 add"}}};
  folder.write(site("p:probe/f f y__1=%di:x64"), notes);
  CHECK(folder.read(site("p:probe/f f y__1=%di:x64")) == notes);
  CHECK_FALSE(folder.read(site("p:probe/f g y__1=%di:x64")));
}

TEST_CASE("version 1 of the values in a recording is read") {
  const tracefs::RecordedFormat recorded = tracefs::split_values(
      "print fmt: \"\", REC->y__1, \"kprobe-values 1;y s32 $y__1 5 add;state "
      "@enum=IDLE=0,BUSY=1\"\n");
  CHECK(recorded.format == "print fmt: \"\", REC->y__1");
  CHECK(recorded.values.at(0).formula == "$y__1 5 add");
  CHECK(recorded.values.at(1).enumerators.at(1) == schema::Enumerator{"BUSY", 1});
  CHECK_THAT(
      error_of([] { return tracefs::split_values("print fmt: \"\", \"kprobe-values 3;y\""); }),
      Contains("upgrade"));
}

}  // namespace
}  // namespace tests
