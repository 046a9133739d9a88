// Stands in for libFuzzer: runs a fuzzer once on each file that is named.
#include <fmt/core.h>

#include <span>

#include "base/file.h"
#include "tests/fuzz/fuzzer.h"

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    fmt::print(stderr, "{}\n", path);
    const std::string bytes = base::read_file(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
