// What lets the scanner pass over a unit.
#include <random>

#include "dwarf/forms.h"
#include "dwarf/name_sieve.h"
#include "tests/support/test.h"

namespace tests {
namespace {

using namespace std::string_literals;

TEST_CASE("the sieve finds a name's offset wherever it lies, with vectors of either size") {
  const auto vectors = GENERATE(dwarf::Vectors::narrow, dwarf::widest_vectors());
  const dwarf::NameSieve sieve("read", std::string(0x010203 - 4, 'x') + "vfs_read\0"s, vectors);
  const std::string sign = GENERATE("\x03\x02\x01\0"s, "read"s);
  // Halves of both signs abound, and neither is whole.
  const std::string pieces = "\x03\x02\x01rea";
  std::mt19937 random(1);
  std::string unit;
  while (unit.size() < 400) unit += pieces[random() % pieces.size()];
  CHECK_FALSE(sieve.may_hold(unit));
  CHECK_FALSE(sieve.may_hold(unit + sign.substr(0, 3)));
  for (const std::string& around : {unit, std::string(unit.size(), '-')}) {
    for (std::size_t at = 0; at + sign.size() <= around.size(); ++at) {
      CAPTURE(at);
      CHECK(sieve.may_hold(std::string(around).replace(at, sign.size(), sign)));
    }
  }
}

TEST_CASE("an abbreviation is found only in a whole table without foreign forms") {
  // A code, a tag, whether it has children, and pairs of attribute and form. The first has an
  // attribute of two bytes and a constant, and both of them hold what looks like a code or a form.
  const std::string first = "\x01\x2e\x00\x82\x10\x21\x82\x01\x03\x0e\x00\x00"s;
  const std::string second = "\x82\x01\x89\x82\x01\x01\x13\x0b\x00\x00"s;
  const std::string third = "\x82\x02\x11\x01\x00\x00"s;
  const std::string table = first + second + third + '\0';
  const auto find = [](const std::string& bytes, std::uint64_t code) {
    return dwarf::find_in_plain_table("--" + bytes, 2, code).value_or(0);
  };
  CHECK(find(table, 1) == 2);
  CHECK(find(table, 130) == 2 + first.size());
  CHECK(find(table, 258) == 2 + first.size() + second.size());
  CHECK(find(table, 3) == 0);
  for (std::size_t size = 0; size < table.size(); ++size)
    CHECK(find(table.substr(0, size), 1) == 0);
  const std::string form = GENERATE("\x10"s, "\xa0\x3e"s, "\x16"s);  // ref_addr, ref_alt, indirect
  const std::string foreign = "\x04\x2e\x00\x31"s + form + "\0\0\0"s;
  CHECK(find(first + foreign, 1) == 0);
  CHECK(find(table + foreign, 1) == 2);  // That is another unit's table.
}

}  // namespace
}  // namespace tests
