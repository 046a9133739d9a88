#include "live/engine.h"

#include <fmt/core.h>

#include <chrono>
#include <set>

#include "base/text.h"
#include "trace/record/system.h"

namespace live {

std::uint64_t monotonic_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Kernels that still have a trampoline of this name cannot unwind past it.
bool returns_lack_stacks() {
  static const bool kLack = trace::record::kernel_has_function("kretprobe_trampoline");
  return kLack;
}

void drop_repeated_events(trace::record::Plan& plan,
                          const std::function<std::size_t(const trace::record::Event&)>& role) {
  std::set<std::pair<std::string, std::size_t>> seen;
  std::erase_if(plan.events, [&](const trace::record::Event& event) {
    return event.tracepoint && !seen.emplace(event.name, role(event)).second;
  });
}

std::uint64_t account_for_unreturned(const probe::Tap& tap, std::uint64_t count,
                                     trace::record::Accounts& accounts) {
  const std::string calls =
      fmt::format("{} of {}", base::counted(count, "call"), tap.entry->event.name);
  if (!tap.may_miss_returns) {
    accounts.warnings.push_back(
        {.message = fmt::format("{} did not return: an exception, a longjmp or the end came first",
                                calls)});
    return 0;
  }
  accounts.missed += count;
  accounts.warnings.push_back(
      {.message = fmt::format("no return was seen for {}", calls),
       .hint = tap.is_at_exits() ? "the function can leave by a tail call; probe that callee too"
                                 : "the kernel follows only 64 nested calls in a program"});
  return count;
}

}  // namespace live
