#include "base/second_thread.h"

#include <pthread.h>
#include <sched.h>

#include <system_error>

namespace base {
namespace {

/// A scheduler that packs light tasks, as some do in virtual machines, leaves a new thread beside
/// its maker until both have been busy for tens of milliseconds. Most of our commands end sooner.
void move_to_other_cpu(pthread_t thread) {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(::sched_getcpu(), &others);
  ::pthread_setaffinity_np(thread, sizeof others, &others);
  ::pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

}  // namespace

bool has_second_cpu() {
  cpu_set_t allowed;
  // The call fails if the machine has more CPUs than the set has room for.
  return ::sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) > 1;
}

std::jthread start_second_thread(const std::function<void()>& work) {
  if (!has_second_cpu()) return {};
  try {
    std::jthread thread(work);
    move_to_other_cpu(thread.native_handle());
    return thread;
  } catch (const std::system_error&) {
    return {};  // A limit on tasks has been reached.
  }
}

}  // namespace base
