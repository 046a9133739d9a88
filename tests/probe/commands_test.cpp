// kprobe's commands, as far as they need no kernel.
#include <fmt/core.h>

#include "base/file.h"
#include "tests/probe/offline.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tracefs/probes/saved.h"

namespace tests {
namespace {

using Words = std::vector<std::string>;

Outcome kprobe(Words arguments, const std::string& input = {}) {
  arguments.insert(arguments.begin(), built_tool("kprobe"));
  return run(arguments, input);
}

const std::string kValues = fixture("values-gcc-O2");

TEST_CASE("perf probe's spelling does what the subcommand does") {
  const auto [theirs, ours] = GENERATE(values<std::pair<Words, Words>>({
      {{"-x", kValues, "-D", "scale n"}, {"add", "-n", "-x", kValues, "scale n"}},
      {{"-x", kValues, "--definition=scale n"}, {"-x", kValues, "add", "-n", "scale n"}},
      {{"-nq", "-x" + kValues, "scale", "m=n", "-8(%sp)"},
       {"add", "-n", "-x", kValues, "scale m=n -8(%sp)"}},
      {{"-x", kValues, "-n", "-a", "scale", "--add", "loop"},
       {"add", "-n", "-x", kValues, "scale", "loop"}},
      {{"-x", kValues, "-L", "loop:1-3"}, {"lines", "-x", kValues, "loop:1+3"}},
      {{"-V", "globals", "--externs", "--exec=" + kValues},
       {"vars", "--externs", "-x", kValues, "globals"}},
      {{"-F", "-x", kValues, "--filter", "s* & !sh*"},
       {"funcs", "-x", kValues, "scale", "se*", "si*"}},
  }));
  CAPTURE(theirs);
  const Outcome expected = kprobe(ours);
  CHECK(expected.status == 0);
  CHECK_FALSE(expected.out.empty());
  CHECK(kprobe(theirs).out == expected.out);
}

TEST_CASE("bad usage exits with 2, and a failure with 1") {
  CHECK(kprobe({}).status == 2);
  CHECK(kprobe({"add", "-n"}).status == 2);
  CHECK(kprobe({"add", "--nonsense", "f"}).status == 2);
  CHECK(kprobe({"-l", "-F"}).status == 2);
  CHECK_THAT(kprobe({"lsit"}).err, Contains("did you mean 'list'"));
  const Outcome failed = kprobe({"add", "-n", "-x", kValues, "scale n", "scale m"});
  CHECK(failed.status == 1);
  CHECK(failed.out.empty());
  CHECK_THAT(failed.err, Contains("  scale m\n        ^\n"));
  CHECK_THAT(kprobe({"add", "-n", "-k", fixture_source("values.c"), "f"}).err,
             Contains("is not an ELF file"));
  CHECK_THAT(kprobe({"add", "-n", "-x", "no-such-program", "f"}).err,
             Contains("no program or library"));
}

TEST_CASE("the queries print text and JSON") {
  const auto out = [](Words arguments) {
    arguments.insert(arguments.end(), {"-x", fixture("values-gcc-O0")});
    return kprobe(arguments).out;
  };
  CHECK_THAT(out({"lines", "loop"}),
             Contains("      1    int sum = 0;\n") && Contains("\n           }\n"));
  CHECK_THAT(out({"lines", "loop:1-1", "--json"}),
             Contains(R"("relative":1,"probeable":true,"text":"  int sum = 0;"}]}])"));
  CHECK_THAT(out({"vars", "loop"}),
             Contains("    int count\n  - int sum  is not yet live here; it is live at loop:2"));
  CHECK_THAT(
      out({"vars", "scale", "--json"}),
      Contains(
          R"({"name":"f","type":"double","kind":"parameter","available":false,"reason":"is in a vector)"));
  CHECK(out({"funcs", "*line*"}) == "inlined\none_line\n");
  CHECK(out({"funcs", "inl*", "--json"}) == "[{\"name\":\"inlined\",\"only_inlined\":true}]\n");
  CHECK_THAT(out({"type", "struct", "packet"}), Contains("struct packet: 88 bytes") &&
                                                    Contains("16.3      4  s32   int offset:5") &&
                                                    Contains("int grid[2][3]"));
  CHECK_THAT(out({"type", "color"}), Contains("kUnset = -1"));
  CHECK_THAT(out({"type", "pair", "--json"}),
             Contains(R"({"name":"right","type":"int","offset":8,"size":4,"signed":true})"));
  CHECK_THAT(out({"markers"}), Contains("%fixture:mark arg1=-4@$9 "));
  CHECK_THAT(out({"markers", "--json"}), Contains(R"("provider":"fixture","name":"mark")"));
}

TEST_CASE("saved probes load as they were resolved, and only into the same build") {
  Scratch scratch;
  const std::string program = scratch.write("my program", base::read_file(kValues));
  const std::string saved =
      kprobe({"save", "-x", program, "--file", fixture_source("values.specs")}).out;
  CHECK(kprobe({"load", "-n", "-"}, saved).out ==
        kprobe({"add", "-n", "-x", program, "--file", fixture_source("values.specs")}).out);
  CHECK(to_saved(tracefs::parse_saved(saved, "saved")) == saved);
  CHECK_THAT(kprobe({"load", "-n", "-"}, saved.substr(0, saved.size() - 5)).err,
             Contains("cut short"));
  scratch.write("my program", base::read_file(fixture("values-gcc-O0")));
  const Outcome other = kprobe({"load", "-n", "-"}, saved);
  CHECK(other.status == 1);
  CHECK_THAT(other.err, Contains("saved for another build"));
}

TEST_CASE("version 1 of the saved format is read") {
  const std::string text = base::read_file(fixture_source("version-1.probes"));
  std::string edited = "\xef\xbb\xbf# mine\r\n";
  for (const char c : text) edited += c == '\n' ? std::string(" \r\n\r\n") : std::string(1, c);
  const std::vector<tracefs::Probe> probes =
      tracefs::parse_saved(GENERATE_COPY(text, edited), "saved");
  REQUIRE(probes.size() == 2);
  CHECK(probes[0].spec.text() == "vfs_statfs path");
  CHECK(probes[0].sites.size() == 3);
  CHECK(probes[0].values.at(0).formula == "$path__2 1 lt $path__1 $path__1 16 add select");
  CHECK(probes[1].sites[0].label == "vfs_read%return@fs/read_write.c");
  CHECK(probes[1].values.at(0).display == schema::Display::error);
  CHECK_THAT(error_of([] { return tracefs::parse_saved("kprobe-probes 3\n", "saved"); }),
             Contains("upgrade"));
  CHECK_THAT(error_of([] { return tracefs::parse_saved("vfs_read count\n", "saved"); }),
             Contains("kprobe add --file"));
}

TEST_CASE("version 2 of the saved format is read, and written only where it is needed") {
  const std::string text = base::read_file(fixture_source("version-2.probes"));
  const std::vector<tracefs::Probe> probes = tracefs::parse_saved(text, "saved");
  REQUIRE(probes.size() == 2);
  const schema::Value& version = probes[0].values.at(0).members.at(1);
  CHECK(version.name == "version");
  CHECK(version.position.first_bit == 4);
  CHECK(probes[0].values[0].members.back().members.at(1).position.offset == 16);
  CHECK(probes[1].values.at(1).display == schema::Display::bytes);
  CHECK(tracefs::to_saved(probes) == text);
  const std::string first = base::read_file(fixture_source("version-1.probes"));
  CHECK(tracefs::to_saved(tracefs::parse_saved(first, "saved")) == first);
}

TEST_CASE("saved files can be joined, whatever an editor did to their ends") {
  const std::string first = kprobe({"save", "-x", kValues, "scale n"}).out;
  const std::string second = kprobe({"save", "-x", kValues, "loop"}).out;
  const std::string mark = GENERATE("", "\xef\xbb\xbf");
  const std::size_t cut = GENERATE(0, 1);
  const std::vector<tracefs::Probe> probes =
      tracefs::parse_saved(mark + first.substr(0, first.size() - cut) + mark + second, "joined");
  REQUIRE(probes.size() == 2);
  CHECK(probes[1].spec.text() == "loop");
}

TEST_CASE("a variable that has lost its spec's quotes is pointed out") {
  const Outcome outcome = kprobe({"add", "-n", "-k", vmlinux("6.1"), "vfs_read", "count"});
  CHECK_THAT(outcome.err, Contains("goes in quotes: 'vfs_read count'"));
  CHECK_THAT(kprobe({"save", "-x", kValues, "scale", "n"}).err, Contains("quotes: 'scale n'"));
  CHECK(kprobe({"add", "-n", "-x", kValues, "scale", "loop"}).err.empty());
}

TEST_CASE("another tool's way to name a kind of probe is answered with ours") {
  const auto error = [](const std::string& spec) {
    return kprobe({"add", "-n", "-k", vmlinux("6.1"), spec}).err;
  };
  CHECK_THAT(error("kprobe:vfs_read"), Contains("begins with its function"));
  CHECK_THAT(error("kretprobe:vfs_read"), Contains("%return"));
}

TEST_CASE("debuginfo comes from a debuginfod server") {
  Scratch scratch;
  scratch.write("server/values.debug", base::read_file(fixture("values-stripped.debug")));
  const std::string program = scratch.write("values", base::read_file(fixture("values-stripped")));
  CHECK_THAT(kprobe({"add", "-n", "-x", program, "scale n"}).err, Contains("DEBUGINFOD_URLS"));
  // debuginfod listens on every interface, so it gets a network of its own with only the loopback.
  const std::string script = R"(ip link set lo up; unset http_proxy HTTP_PROXY
    debuginfod -p 8002 -d :memory: -F "$1/server" 2>"$1/log" & trap "kill $!" EXIT
    export DEBUGINFOD_URLS=http://127.0.0.1:8002
    for try in $(seq 100); do
      DEBUGINFOD_CACHE_PATH=$1/cache$try "$2" add -n -x "$1/values" 'scale n' && exit; sleep 0.1
    done)";
  const Outcome outcome = run({"unshare", "--map-root-user", "--net", "sh", "-c", script, "sh",
                               scratch.path(), built_tool("kprobe")});
  CAPTURE(outcome.err);
  CHECK_THAT(outcome.out, Contains(" n=%di:s32"));
}

}  // namespace
}  // namespace tests
