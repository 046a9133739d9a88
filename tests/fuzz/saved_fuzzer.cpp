// Saved probes, with the formulas in them.
#include "schema/formula.h"
#include "tests/fuzz/fuzzer.h"
#include "tracefs/probes/saved.h"

namespace {

struct Pairs final : schema::Formula::Fields {
  [[nodiscard]] std::optional<std::uint64_t> read(std::size_t field,
                                                  std::uint64_t index) const override {
    return index < 2 ? std::optional(index - field) : std::nullopt;
  }
};

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return tests::fuzz(data, size, [](std::string_view input) {
    const std::vector<tracefs::Probe> probes = tracefs::parse_saved(input, "saved");
    (void)to_saved(probes);
    for (const schema::Value& value : probes.front().values) {
      if (!value.formula.empty()) (void)schema::Formula(value.formula).evaluate(Pairs());
    }
  });
}
