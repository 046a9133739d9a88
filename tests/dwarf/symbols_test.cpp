// A table answers its first questions from the file's own entries. The decoded ones are the oracle.
#include "elf/symbols.h"

#include <random>
#include <tuple>

#include "tests/support/fixtures.h"
#include "tests/support/kernels.h"
#include "tests/support/test.h"

namespace tests {
namespace {

using Facts = std::vector<std::tuple<std::string_view, std::uint64_t, std::uint64_t>>;

Facts facts_of(const std::vector<elf::Symbol>& symbols) {
  Facts facts;
  for (const elf::Symbol& each : symbols) facts.emplace_back(each.name, each.address, each.size);
  return facts;
}

Facts function_facts(const elf::SymbolTable& table, std::uint64_t address) {
  const std::optional<elf::Symbol> found = table.function_at(address);
  return found ? facts_of({*found}) : Facts();
}

TEST_CASE("symbols are found alike before and after they are decoded") {
  const std::string path = GENERATE(vmlinux("6.1"), fixture("store-gcc-O2"), fixture("ledger"));
  const auto file = std::make_shared<elf::File>(path);
  const elf::SymbolTable decoded(elf::read_symbols(*file));
  const elf::SymbolTable aging(file);
  for (const char* start : {"__start_", "_Z", "main"})
    CHECK((facts_of(aging.starting_with(start)) == facts_of(decoded.starting_with(start))));
  CHECK_FALSE(aging.may_mention("no symbol has this"));
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    const elf::Symbol& symbol = decoded.all()[random() % decoded.all().size()];
    const std::uint64_t address = symbol.address + random() % (symbol.size + 2);
    const std::string_view name = elf::source_name(symbol.name);
    CAPTURE(path, name, address);
    const elf::SymbolTable fresh(file);
    for (const elf::SymbolTable* table : {&fresh, &aging}) {
      CHECK(facts_of(table->family(name)) == facts_of(decoded.family(name)));
      CHECK(function_facts(*table, address) == function_facts(decoded, address));
      CHECK(table->may_mention(name));
    }
  }
}

}  // namespace
}  // namespace tests
