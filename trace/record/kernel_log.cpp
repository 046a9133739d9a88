#include "trace/record/kernel_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace trace::record {

std::optional<base::Diagnostic> explain_kernel_message(std::string_view message) {
  const auto says = [&](std::string_view words) {
    return message.find(words) != std::string_view::npos;
  };
  if (says("omit uretprobe")) {
    return {{.message = "the kernel left out returns: it follows only 64 nested calls in a thread "
                        "of a program, and does not count the rest",
             .hint = "'ktrace watch' and 'ktrace latency' take every return"}};
  }
  if (says("perf buffer not large enough")) {
    return {{.message = "the kernel dropped an event that was larger than 8 KB, and does not count "
                        "such events",
             .hint = "give each long string a probe of its own"}};
  }
  if (says("Failed to re-register probe")) {
    return {{.message = "a module was loaded, and the kernel could not put a probe into it",
             .hint = "dmesg names the probe; delete it, and add it again"}};
  }
  return std::nullopt;
}

KernelLog::KernelLog() : log_(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (log_) ::lseek(log_.get(), 0, SEEK_END);
}

void KernelLog::check(Checks& checks) {
  if (!log_) {
    checks.unchecked.emplace_back(
        "the kernel may have logged dropped hits (/dev/kmsg cannot be read)");
    return;
  }
  constexpr std::size_t kLongestMessage = 8192;
  std::array<char, kLongestMessage> message;
  while (true) {
    const ssize_t size = ::read(log_.get(), message.data(), message.size());
    if (size < 0 && errno == EPIPE) continue;  // Some were overwritten, and the rest follow.
    if (size <= 0) return;
    const std::optional<base::Diagnostic> warning =
        explain_kernel_message({message.data(), static_cast<std::size_t>(size)});
    if (warning &&
        std::ranges::count(checks.warnings, warning->message, &base::Diagnostic::message) == 0) {
      checks.warnings.push_back(*warning);
    }
  }
}

}  // namespace trace::record
