#include "live/own_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace live {

bool is_own_call(const trace::model::Event& event, trace::model::Session& session) {
  const std::vector<trace::model::Frame>& frames = session.stack_of(event).frames;
  // Whoever probes the kernel's tracing itself wants to see it.
  if (frames.empty() || frames.front().symbol_name().starts_with("perf_")) return false;
  return std::ranges::any_of(frames, [](const trace::model::Frame& frame) {
    const std::string_view name = frame.symbol_name();
    return name.starts_with("perf_event_mmap") || name.starts_with("perf_iterate_sb");
  });
}

std::optional<base::Diagnostic> warn_of_own_calls(const std::vector<Subject>& subjects,
                                                  bool are_left_out) {
  static constexpr auto kCalled = std::to_array<std::string_view>(
      {"d_path", "file_path", "prepend_path", "prepend", "__task_pid_nr_ns", "arch_vma_name"});
  for (const Subject& subject : subjects) {
    if (!subject.tap || subject.tap->plan.target->is_program()) continue;
    const std::string& name = subject.tap->plan.sites.front().symbol;
    if (std::ranges::count(kCalled, name) == 0) continue;
    if (are_left_out)
      return {{.message = fmt::format("the calls of {} that tracing causes are left out", name)}};
    return {
        {.message = fmt::format("tracing itself calls {}, which adds to its hits and misses", name),
         .hint = "the BPF engine does not, unless it takes stacks or programs' events"}};
  }
  return std::nullopt;
}

}  // namespace live
