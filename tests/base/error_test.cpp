#include "base/byte_reader.h"
#include "tests/support/test.h"

namespace {

base::Span span_in(std::string text, std::size_t begin, std::size_t end, std::string origin = {}) {
  return {std::make_shared<base::Source>(base::Source{std::move(text), std::move(origin)}), begin,
          end};
}

TEST_CASE("a diagnostic underlines its span") {
  CHECK(base::render(
            {.message = "bad", .span = span_in("f p->mdoe", 5, 9, "specs:3"), .hint = "mend"}) ==
        "specs:3: bad\n  f p->mdoe\n       ^~~~\n  hint: mend\n");
}

TEST_CASE("the caret stays in place after escaped and multi-byte characters") {
  CHECK(base::render({.message = "bad", .span = span_in("\x1b\xc3\xa9 x", 4, 5)}) ==
        "bad\n  \\x1b\xc3\xa9 x\n        ^\n");
}

TEST_CASE("a long source is cut around the span") {
  const std::string text =
      base::render({.message = "bad", .span = span_in(std::string(9000, 'x'), 5000, 5001)});
  CHECK(text.size() < 400);
}

TEST_CASE("a byte reader names the offset at which the bytes ran out") {
  base::ByteReader reader("\x01\x02\x03", "file", std::endian::big, 0x10);
  CHECK(reader.read<std::uint16_t>() == 0x0102);
  CHECK(tests::error_of([&] { return reader.read<std::uint32_t>(); }) ==
        "file is damaged at offset 0x12: 4 bytes are needed and 1 are left\n");
}

}  // namespace
