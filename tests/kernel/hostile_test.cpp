// Root works in a folder that another user has prepared.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/file.h"
#include "tests/kernel/live.h"
#include "tests/kernel/recorded.h"
#include "tests/support/fixtures.h"

namespace tests {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kNobody = 65534;

void give_away(const std::string& path) {
  REQUIRE(::lchown(path.c_str(), kNobody, kNobody) == 0);
}

bool is_private(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && status.st_uid == 0 && (status.st_mode & 077) == 0;
}

KERNEL_CASE("no output follows a planted link, fills a planted file or feeds a planted pipe",
            "[hostile]") {
  must({"ktrace", "record", "-N", "-e", kSeek, "-o", "input", "seek", "1"});
  base::replace_file("victim", "untouched");
  for (const Words& command : std::vector<Words>{
           {"ktrace", "record", "-N", "-e", kSeek, "-o", "out", "seek", "1"},
           {"ktrace", "watch", kSeek, "-o", "out", "--", "seek", "1"},
           {"ktrace", "inject", "-i", "input", "-o", "out"},
           {"ktrace", "export", "-i", "input", "--to", "perfetto", "-o", "out"},
           {"kprobe", "save", "vfs_read", "-o", "out"},
       }) {
    CAPTURE(command);
    fs::create_symlink("victim", "out");
    CHECK_THAT(run(command).err, Contains("symbolic link"));
    fs::remove("out");
    REQUIRE(::mkfifo("out", 0666) == 0);
    give_away("out");
    CHECK_THAT(run(command).err, Contains("a pipe of another user's"));
    fs::remove("out");
    fs::create_hard_link("victim", "out");
    fs::create_symlink("victim", "out.old");
    must(command);
    CHECK(is_private("out"));
    CHECK(base::read_file("victim") == "untouched");
    fs::remove("out");
    fs::remove("out.old");
  }

  for (const char* name : {"perf-script.py", "input.tar.bz2"}) fs::create_symlink("victim", name);
  CHECK(run({"ktrace", "script", "-i", "input", "-g", "python"}).status == 1);
  CHECK_THAT(run({"ktrace", "archive", "input"}).err, Contains("symbolic link"));
  CHECK(base::read_file("victim") == "untouched");
  fs::create_directory("empty");
  fs::create_symlink("empty", "counts");
  CHECK(run({"ktrace", "record", "--aggregate", "counts", "-e", kSeek, "seek", "1"}).status == 1);
  CHECK(fs::is_empty("empty"));
}

KERNEL_CASE("a device is written to, and not replaced", "[hostile]") {
  must({"mknod", "null", "c", "1", "3"});
  must({"kprobe", "save", "vfs_read", "-o", "null"});
  CHECK(fs::is_character_file("null"));
}

KERNEL_CASE("a cache or a plug-in that another user can write is not used", "[hostile]") {
  for (const char* folder : {"cache/kprobe-tools", "ids", "bin", "lib"})
    fs::create_directories(folder);
  give_away("cache/kprobe-tools");
  give_away("ids");
  const Words theirs = {"env", "XDG_CACHE_HOME=" + fs::absolute("cache").string(),
                        "PERF_BUILDID_DIR=" + fs::absolute("ids").string()};
  must(joined(theirs, {"kprobe", "add", "-n", "vfs_read count"}));
  must(joined(theirs, {"ktrace", "record", "-e", kSeek, "seek", "1"}));
  CHECK(fs::is_empty("cache/kprobe-tools"));
  CHECK(fs::is_empty("ids"));

  const fs::path tool = built_tool("ktrace");
  fs::copy(tool, "bin");
  fs::copy(tool.parent_path() / "../lib", "lib", fs::copy_options::recursive);
  base::replace_file("handler.pl", "sub trace_end { print 'ran' }");
  const Words handle = {"bin/ktrace", "script", "-s", "handler.pl"};
  CHECK(must(handle).out == "ran");
  for (const std::string part : {"", "/perl.so", "/perl", "/perl/Perf/Trace/Core.pm"}) {
    const std::string path = "lib/kprobe-tools" + part;
    give_away(path);
    CHECK_THAT(run(handle).err, Contains("another user can change") && Contains(path));
    REQUIRE(::chown(path.c_str(), 0, 0) == 0);
  }
}

}  // namespace
}  // namespace tests
