#include "why/ranking.h"

#include <cerrno>

#include "tests/support/test.h"

namespace tests {
namespace {

why::Rank rank(const std::string& call, int error, const std::string& path,
               std::string_view complaint = "") {
  return why::rank_of({.failure = {-error}, .system_call = call, .path = path}, complaint,
                      {"cat", "/nosuch"});
}

TEST_CASE("the file that a program complains of ranks above the searches that follow it") {
  constexpr std::string_view kSaid = "cat: /nosuch: No such file or directory\n";
  const why::Rank named = rank("openat", ENOENT, "/nosuch", kSaid);
  CHECK(named > rank("openat", ENOENT, "/etc/cat.conf", kSaid));
  CHECK(named > rank("statx", EINVAL, "", kSaid));
  CHECK(rank("openat", ENOENT, "/usr/share/locale/C/libc.mo", kSaid) == why::Rank::routine);
}

TEST_CASE("without a message, a refusal ranks above a search") {
  CHECK(rank("mount", EINVAL, "none") > rank("newfstatat", ENOENT, "/nosuch"));
  CHECK(rank("newfstatat", ENOENT, "/nosuch") > rank("newfstatat", ENOENT, "/sbin/mount.tmpfs"));
}

TEST_CASE("a question is routine, unless the program complains of its answer") {
  CHECK(rank("ioctl", ENOTTY, "") == why::Rank::routine);
  CHECK(rank("read", EAGAIN, "") == why::Rank::routine);
  CHECK(rank("nanosleep", 516, "") == why::Rank::routine);
  CHECK(rank("ioctl", ENOTTY, "", "Inappropriate ioctl for device") > rank("mount", EINVAL, ""));
}

}  // namespace
}  // namespace tests
