#include "base/library.h"

#include <unistd.h>

#include "tests/support/test.h"

namespace {

TEST_CASE("an imported function is the library's own") {
  CHECK(base::has_library("libc.so.6"));
  CHECK(IMPORTED("libc.so.6", getpid)() == ::getpid());
}

TEST_CASE("a missing library or function is named, with the cure") {
  CHECK_FALSE(base::has_library("libabsent.so.1"));
  CHECK_THROWS_WITH(IMPORTED("libabsent.so.1", getpid)(),
                    tests::Contains("install the package that has libabsent.so.1"));
  CHECK_THROWS_WITH(base::import_symbol("libc.so.6", "absent_function"),
                    tests::Contains("absent_function"));
}

}  // namespace
