// A file of specs, parsed and resolved against a small program.
#include "probe/resolve.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/fixtures.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static probe::Targets targets({.binary = tests::fixture("values-gcc-O2"), .is_offline = true});
  return tests::fuzz(data, size, [](std::string_view input) {
    (void)probe::resolve(probe::parse_spec_file(input, "specs"), targets,
                         {.with_guards = true, .with_entry_values = true});
  });
}
