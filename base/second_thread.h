#pragma once
#include <functional>
#include <thread>

namespace base {

/// Whether this thread may run on more than one CPU.
[[nodiscard]] bool has_second_cpu();

/// Starts `work` on another CPU than the caller's. From there the scheduler may move it as usual.
/// `work` must not throw. The result is not joinable if there is no other CPU, or no thread can be
/// made: the work is then left to the caller.
[[nodiscard]] std::jthread start_second_thread(const std::function<void()>& work);

}  // namespace base
