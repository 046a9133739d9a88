// What follows the checksum in a file of the cache.
#include <cstdlib>

#include "dwarf/name_cache.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return tests::fuzz(data, size, [](std::string_view input) {
    if (!input.starts_with(dwarf::encode(dwarf::decode(input)))) std::abort();
  });
}
