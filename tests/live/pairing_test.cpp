#include "live/pairing.h"

#include <elf.h>

#include "tests/live/samples.h"
#include "tests/support/test.h"

namespace tests {
namespace {

using Lines = std::vector<std::string>;

/// Times count from here, since an entry in the first microseconds would look like none.
constexpr std::uint64_t kBoot = 1'000'000;

/// A return with `retval`, whose entry records each of `parameters` with a probe of its own.
class Function {
 public:
  explicit Function(const Lines& parameters = {"n"},
                    probe::Image::Kind kind = probe::Image::Kind::kernel)
      : target_({.image = {.kind = kind}, .machine = EM_X86_64}) {
    const probe::Plan bare{.target = &target_, .sites = {{}}};
    tap_ = {.plan = bare, .entry = bare, .is_return = true, .has_entry_first = true};
    tap_.plan.is_return = true;
    std::vector<std::size_t> events;
    for (const std::string& name : parameters) {
      tap_.entry->sites[0].outputs.push_back({.name = name});
      source_.parts.push_back({"", true, {{.name = name}, {.name = live::kCallValue}}});
      events.push_back(samples_.add_event(name, {"__probe_ip", live::kCallValue, name}));
    }
    tap_.plan.sites[0].outputs.push_back({.name = "retval"});
    source_.parts.push_back({"", false, {{.name = "retval"}, {.name = live::kCallValue}}});
    exit_ = samples_.add_event("f", {"__probe_func", "__probe_ret_ip", live::kCallValue, "retval"});
    events.push_back(exit_);
    pairing_.add(samples_.plan(), events, source_);
    pairing_.learn_ids(samples_.ids());
  }

  void enter(std::uint64_t time, std::int64_t stack, std::int64_t value, int pid = 7,
             std::size_t part = 0) {
    CHECK_FALSE(pairing_.pass(samples_.make(part, kBoot + time, {0, stack, value}, pid)));
  }
  void leave(std::uint64_t time, std::int64_t stack, std::int64_t result, int pid = 7) {
    const auto joined =
        pairing_.pass(samples_.make(exit_, kBoot + time, {0, 0, stack, result}, pid));
    REQUIRE(joined);
    samples_.session().feed(*joined, seen);
  }
  [[nodiscard]] std::uint64_t unreturned() const { return pairing_.unreturned(source_); }

  trace::summary::Gaps gaps;
  Collected seen;

 private:
  probe::Target target_;
  probe::Tap tap_;
  live::Source source_{.events = "test:f", .tap = &tap_};
  Samples samples_;
  std::size_t exit_ = 0;
  live::Pairing pairing_{gaps};
};

TEST_CASE("a return gets the values of the entry with its stack pointer, in any thread") {
  Function function;
  function.enter(10, 0x900, 1);
  function.enter(20, 0x800, 2);
  function.enter(25, 0x500, 3, 8);
  function.leave(30, 0x800, -2);
  function.leave(50, 0x900, -1, 9);  // An exec has changed its id.
  function.leave(55, 0x500, -3, 8);
  CHECK(function.seen.lines ==
        Lines{"n=2 retval=-2 in 10", "n=1 retval=-1 in 40", "n=3 retval=-3 in 30"});
}

TEST_CASE("an entry serves one return, and not across lost events") {
  Function function;
  function.enter(10, 0x900, 1);
  function.leave(20, 0x900, 11);
  function.leave(30, 0x900, 12);
  function.enter(40, 0x900, 2);
  function.gaps.add(kBoot + 45, kBoot + 46);
  function.leave(50, 0x900, 13);
  function.enter(60, 0x900, 3);  // Its return is missed.
  function.enter(70, 0x900, 4);
  function.leave(75, 0x900, 14);
  CHECK(function.seen.lines ==
        Lines{"n=1 retval=11 in 10", "n=? retval=12", "n=? retval=13", "n=4 retval=14 in 5"});
}

TEST_CASE("the parts of an entry come in any order, and count only together") {
  Function function({"a", "b"});
  function.enter(10, 0x900, 2, 7, 1);
  function.enter(11, 0x900, 1, 7, 0);
  function.leave(20, 0x900, 3);
  function.enter(30, 0x900, 4, 7, 0);
  function.leave(40, 0x900, 5);
  function.enter(50, 0x900, 7, 7, 1);
  function.enter(51, 0x900, 6, 7, 0);
  function.leave(60, 0x900, 8);
  CHECK(function.seen.lines ==
        Lines{"a=1 b=2 retval=3 in 9", "a=? b=? retval=5", "a=6 b=7 retval=8 in 9"});
}

TEST_CASE("processes with equal stack pointers stay apart, and unreturned calls are counted") {
  Function function({"n"}, probe::Image::Kind::program);
  function.enter(10, 0x900, 1, 7);
  function.enter(20, 0x900, 2, 8);
  function.leave(30, 0x900, 11, 7);
  CHECK(function.seen.lines == Lines{"n=1 retval=11 in 20"});
  CHECK(function.unreturned() == 1);
}

}  // namespace
}  // namespace tests
