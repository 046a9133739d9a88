#include <algorithm>
#include <random>

#include "tests/support/test.h"
#include "trace/summary/gaps.h"
#include "trace/summary/histogram.h"
#include "trace/summary/pending.h"

namespace tests {
namespace {

TEST_CASE("a value falls in the range that holds it") {
  const auto [step, value, range] =
      GENERATE(table<std::uint64_t, trace::format::Wide, std::string>({
          {0, 0, R"("from":0,"to":0)"},
          {0, 4, R"("from":4,"to":7)"},
          {0, -9, R"("from":-15,"to":-8)"},
          {0, UINT64_MAX, R"("from":9223372036854775808,"to":18446744073709551615)"},
          {10, 19, R"("from":10,"to":19)"},
          {10, -1, R"("from":-10,"to":-1)"},
          {10, -10, R"("from":-10,"to":-1)"},
      }));
  trace::summary::Histogram histogram(step);
  histogram.add(value);
  trace::format::Buffer text;
  trace::format::JsonWriter json(text);
  histogram.write(json);
  CHECK(text.view() == "[{" + range + R"(,"count":1}])");
}

TEST_CASE("percentiles are within a thousandth of those of the sorted values") {
  std::mt19937_64 random(GENERATE(1, 2, 3));
  std::vector<std::uint64_t> values(1000);
  trace::summary::Percentiles percentiles;
  for (std::uint64_t& value : values) {
    const std::uint64_t shift = 1 + random() % 63;
    percentiles.add(value = random() >> shift);
  }
  std::ranges::sort(values);
  for (const unsigned percent : {1, 50, 90, 99, 100}) {
    const std::uint64_t exact = values[10 * percent - 1];
    CHECK(percentiles.at(percent) - exact <= exact / 1000);
  }
}

TEST_CASE("a duration has three digits and a unit") {
  CHECK(trace::summary::duration_text(999) == "999ns");
  CHECK(trace::summary::duration_text(999'700) == "1.00ms");
  CHECK(trace::summary::duration_text(12'340'000'000) == "12.3s");
}

TEST_CASE("only what spans a gap is in doubt, and no gap is ever forgotten") {
  trace::summary::Gaps gaps;
  gaps.add(10, 20);
  CHECK(gaps.between(5, 11));
  CHECK(gaps.between(12, 13));
  CHECK_FALSE(gaps.between(5, 10));
  CHECK_FALSE(gaps.between(20, 30));
  for (std::uint64_t begin = 100; begin < 100'000; begin += 10) gaps.add(begin, begin + 2);
  CHECK(gaps.between(5, 11));
  CHECK_FALSE(gaps.between(99'984, 99'988));
}

TEST_CASE("of things that wait in vain, the oldest go") {
  trace::summary::Pending<int, int> pending(10);
  for (int key = 0; key < 100; ++key) pending.put(key) = -key;
  for (int key = 90; key < 100; ++key) CHECK(*pending.find(key) == -key);
  CHECK(pending.find(79) == nullptr);
}

TEST_CASE("what was put twice is gone after one erase") {
  trace::summary::Pending<int, int> pending(1);
  const int between = GENERATE(1, 2);  // Another key makes the first an old one.
  for (const int key : {1, between, 1}) pending.put(key);
  pending.erase(1);
  CHECK(pending.find(1) == nullptr);
}

}  // namespace
}  // namespace tests
