// DWARF for the scanner: the size of .debug_abbrev in two bytes, that section, and .debug_info.
#include <cstdlib>

#include "base/byte_reader.h"
#include "dwarf/forms.h"
#include "dwarf/name_sieve.h"
#include "dwarf/scanner.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return tests::fuzz(data, size, [](std::string_view input) {
    base::ByteReader in(input, "input");
    dwarf::Sections sections{.abbreviations = in.bytes(in.read<std::uint16_t>())};
    sections.info = in.rest();
    sections.string_offsets = sections.abbreviations;
    for (const auto kind : {dwarf::NameKind::function, dwarf::NameKind::variable,
                            dwarf::NameKind::type, dwarf::NameKind::enumerator})
      (void)scan(sections, kind);
    (void)dwarf::find_in_plain_table(sections.abbreviations, 0, input.size() % 200);
    const bool has_name = sections.info.find("main") != std::string_view::npos;
    for (const auto vectors : {dwarf::Vectors::narrow, dwarf::widest_vectors()}) {
      if (dwarf::NameSieve("main", "", vectors).may_hold(sections.info) != has_name) std::abort();
    }
  });
}
