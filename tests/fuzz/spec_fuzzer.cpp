// A file of specs, parsed and resolved against a small program.
#include "probe/pairs.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/fixtures.h"
#include "tracefs/probes/lower.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static probe::Targets targets({.binary = tests::fixture("values-gcc-O2"), .is_offline = true});
  return tests::fuzz(data, size, [](std::string_view input) {
    const std::vector<probe::Spec> specs = probe::parse_spec_file(input, "specs");
    for (const probe::Spec& spec : specs) (void)probe::resolve_taps(spec, targets, {});
    (void)tracefs::make_probes(specs, targets, false, {.with_guards = true});
  });
}
