#include "base/file.h"

#include <filesystem>

#include "tests/support/scratch.h"
#include "tests/support/test.h"

namespace {

namespace fs = std::filesystem;

TEST_CASE("replacing a file makes it private and does not follow a symlink") {
  tests::Scratch scratch;
  const std::string victim = scratch.write("victim", "untouched");
  fs::create_symlink(victim, scratch.path("link"));
  base::replace_file(scratch.path("link"), "new");
  CHECK(base::read_file(victim) == "untouched");
  CHECK(base::read_file(scratch.path("link")) == "new");
  CHECK(fs::status(scratch.path("link")).permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("an endless file is refused at the limit") {
  CHECK_THAT(tests::error_of([] { return base::read_file("/dev/zero", 100); }),
             tests::Contains("limit of 100 bytes"));
}

}  // namespace
