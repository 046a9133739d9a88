#include "base/second_thread.h"

#include <sched.h>

#include <latch>

#include "tests/support/test.h"

namespace {

cpu_set_t allowed_cpus() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  return allowed;
}

TEST_CASE("a second thread may use the CPUs of the first, and neither stays bound") {
  const cpu_set_t before = allowed_cpus();
  cpu_set_t of_second{};
  std::latch is_started(1);
  std::jthread thread = base::start_second_thread([&] {
    is_started.wait();
    of_second = allowed_cpus();
  });
  is_started.count_down();
  REQUIRE(thread.joinable() == (CPU_COUNT(&before) > 1));
  if (!thread.joinable()) return;
  thread.join();
  const cpu_set_t after = allowed_cpus();
  CHECK(CPU_EQUAL(&of_second, &before));
  CHECK(CPU_EQUAL(&after, &before));
}

TEST_CASE("one who is bound to a CPU gets no second thread") {
  const cpu_set_t before = allowed_cpus();
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  REQUIRE(::sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK_FALSE(base::has_second_cpu());
  CHECK_FALSE(base::start_second_thread([] {}).joinable());
  REQUIRE(::sched_setaffinity(0, sizeof before, &before) == 0);
}

}  // namespace
