#include "base/byte_reader.h"

#include <fmt/core.h>

#include "base/error.h"

namespace base {

std::string_view ByteReader::c_string() {
  const std::size_t length = rest_.find('\0');
  if (length == std::string_view::npos) fail("a string has no end");
  return bytes(length + 1).substr(0, length);
}

void ByteReader::fail(std::string_view problem) const {
  throw Error(
      {.message = fmt::format("{} is damaged at offset {:#x}: {}", name_, offset(), problem)});
}

void ByteReader::fail_short(std::uint64_t count) const {
  fail(fmt::format("{} bytes are needed and {} are left", count, rest_.size()));
}

}  // namespace base
