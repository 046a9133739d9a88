#include "base/text.h"

#include "base/suggest.h"
#include "tests/support/test.h"

namespace {

using Views = std::vector<std::string_view>;

TEST_CASE("lines lose their byte-order mark and line ends") {
  CHECK(base::lines("\xef\xbb\xbfone\r\n\r\ntwo") == Views{"one", "", "two"});
  CHECK(base::lines("").empty());
}

TEST_CASE("only printable, well-formed text passes unescaped") {
  CHECK(base::printable("caf\xc3\xa9 \xf0\x9f\x98\x80") == "caf\xc3\xa9 \xf0\x9f\x98\x80");
  CHECK(base::printable("a\n\x1b[2J\x7f") == R"(a\n\x1b[2J\x7f)");
  CHECK(base::printable("\xc2\x9b \xed\xa0\x80 \xe0\x80\x80 \xc3") ==
        R"(\xc2\x9b \xed\xa0\x80 \xe0\x80\x80 \xc3)");
}

TEST_CASE("a glob may begin with plain text, or with any of its special characters") {
  for (const char* glob : {"tcp_v4", "tcp_*", "*_v4", "t?p_v4", "[st]cp_v4", "tcp\\_v4", "tcp_v4*"})
    CHECK(base::glob_match(glob, "tcp_v4"));
  for (const char* glob : {"", "tcp", "tcp_v46*", "udp_*", "tcp_\\*", "[!t]*"})
    CHECK_FALSE(base::glob_match(glob, "tcp_v4"));
}

TEST_CASE("only the nearest names are suggested") {
  const Views names{"count", "mount_point", "f_mode", "f_mod", "pos"};
  CHECK(base::did_you_mean("cuont", names) == "did you mean 'count'?");
  CHECK(base::did_you_mean("f_mdoe", names) == "did you mean 'f_mode'?");
  CHECK(base::did_you_mean("f_mods", names) == "did you mean 'f_mod' or 'f_mode'?");
  CHECK(base::did_you_mean("xyz", names).empty());
}

}  // namespace
