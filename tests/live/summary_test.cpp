// Calls, spans and hist's tables, from made-up samples.
#include <fmt/ranges.h>

#include "tests/live/samples.h"
#include "tests/support/test.h"
#include "trace/summary/calls.h"
#include "trace/summary/hist.h"
#include "trace/summary/spans.h"

namespace tests {
namespace {

namespace summary = trace::summary;
using Texts = std::vector<std::string>;

TEST_CASE("calls end from the inside out, and those that find no room are told of") {
  using Calls = summary::Calls<int, char>;
  summary::Gaps gaps;
  std::string abandoned;
  Calls calls(gaps, {.keys = 1, .depth = 3},
              [&](const Calls::Call& call) { abandoned += call.item; });
  for (const char name : {'a', 'b', 'c', 'd'}) calls.enter(1, name) = name;
  CHECK(abandoned == "a");
  CHECK(calls.leave(1, [](const Calls::Call& call) { return call.item < 'd'; })->item == 'c');
  CHECK(calls.leave(1)->item == 'd');
  CHECK_FALSE(calls.leave(2));

  gaps.add(200, 210);
  REQUIRE(calls.open(1).size() == 1);
  CHECK_FALSE(calls.is_in_doubt(calls.open(1)[0], 150));
  CHECK(calls.is_in_doubt(calls.open(1)[0], 250));

  calls.enter(2, 300) = 'e';
  calls.enter(3, 310) = 'f';
  CHECK(abandoned == "ab");
  calls.abandon_all();
  CHECK(abandoned == "abef");
  CHECK(calls.open(3).empty());
}

class Requests {
 public:
  Requests() {
    samples.add_event("issue", {"tag", "size"});
    samples.add_event("done", {"id"});
    spans.emplace(samples.session(), summary::SpanOptions{{true, false}, {"tag"}, {"id"}}, gaps,
                  seen);
  }
  void issue(std::uint64_t time, std::int64_t tag, std::int64_t size) {
    samples.session().feed(samples.make(0, time, {tag, size}), *spans);
  }
  void finish(std::uint64_t time, std::int64_t tag) {
    samples.session().feed(samples.make(1, time, {tag}, 0), *spans);
  }

  Samples samples;
  summary::Gaps gaps;
  Collected seen;
  std::optional<summary::Spans> spans;
};

TEST_CASE_METHOD(Requests, "each beginning gives a duration, or is counted with the reason") {
  issue(10, 1, 100);
  issue(20, 2, 200);
  finish(25, 2);
  finish(26, 2);
  finish(40, 1);
  issue(50, 3, 300);
  issue(60, 3, 301);
  finish(62, 3);
  issue(70, 4, 400);
  gaps.add(75, 76);
  finish(80, 4);
  issue(90, 5, 500);
  CHECK(seen.lines == Texts{"tag=2 size=200 in 5", "tag=1 size=100 in 30", "tag=3 size=301 in 2"});
  const summary::UnendedSpans unended = spans->unended();
  CHECK(unended.replaced == 1);
  CHECK(unended.doubtful == 1);
  CHECK(unended.open == 1);
}

TEST_CASE_METHOD(Requests, "beginnings that are crowded out count as missed") {
  constexpr std::int64_t kCount = 2 * summary::Spans::kCapacity + 5;
  for (std::int64_t tag = 0; tag < kCount; ++tag) issue(1, tag, 0);
  finish(2, 0);
  CHECK(seen.lines.empty());
  CHECK(spans->unended().missed() > 0);
  CHECK(spans->unended().missed() + spans->unended().open == kCount);
}

TEST_CASE("hist ranks rows by their sums, counts its overflow, and starts afresh") {
  Samples samples;
  samples.add_event("write", {"fd", "size"});
  summary::Hist hist(samples.session(),
                     {.keys = {"fd"}, .sum = "size", .distribution = "size", .max_rows = 2});
  const auto write = [&](std::int64_t fd, std::int64_t size) {
    samples.session().feed(samples.make(0, 1, {fd, size}), hist);
  };
  const auto rows_of = [](const summary::HistTable& table) {
    Texts rows;
    for (const summary::HistRow& row : table.rows) {
      rows.push_back(fmt::format("{}: {} make {} in {} ranges", fmt::join(row.label.texts, ","),
                                 row.count, row.sum, row.histogram.buckets().size()));
    }
    return rows;
  };
  write(1, 5);
  write(1, 6);
  write(1, -20);
  write(2, INT64_MAX);
  write(2, INT64_MAX);
  write(3, 1);
  const summary::HistTable first = hist.take_table();
  CHECK(rows_of(first) ==
        Texts{"2: 2 make 18446744073709551614 in 1 ranges", "1: 3 make -9 in 2 ranges"});
  CHECK(first.overflow == 1);

  write(3, 1);
  CHECK(rows_of(hist.take_table()) == Texts{"3: 1 make 1 in 1 ranges"});
  CHECK(hist.events() == 7);
  CHECK_THAT(error_of([&] { summary::Hist(samples.session(), {.keys = {"szie"}}); }),
             Contains("did you mean 'size'"));
}

}  // namespace
}  // namespace tests
