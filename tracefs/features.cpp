#include "tracefs/features.h"

#include <fmt/core.h>
#include <link.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "tracefs/editor.h"

namespace tracefs {
namespace {

// What the trial probe sits in, and what it reads.
constexpr std::uint32_t kTrialValue = 0x6b70726f;
const volatile std::uint32_t trial_variable = kTrialValue;

[[gnu::noinline]] std::uint32_t trial_function() {
  return trial_variable;
}

std::uint64_t offset_in_own_file(std::uint64_t address) {
  // The first object is the program.
  const auto translate = [](dl_phdr_info* program, std::size_t /*size*/, void* data) {
    auto& place = *static_cast<std::uint64_t*>(data);
    for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      const std::uint64_t within = place - program->dlpi_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || within >= segment.p_filesz) continue;
      place = segment.p_offset + within;
      break;
    }
    return 1;
  };
  ::dl_iterate_phdr(translate, &address);
  return address;
}

/// Counts the hits that pass `filter` during one call of the trial function.
std::optional<std::uint64_t> count_trial(std::uint64_t event_id, const std::string& filter) {
  perf_event_attr attr{.type = PERF_TYPE_TRACEPOINT, .size = sizeof attr, .config = event_id};
  const base::Fd counter(
      static_cast<int>(::syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!counter || ::ioctl(counter.get(), PERF_EVENT_IOC_SET_FILTER, filter.c_str()) != 0)
    return std::nullopt;
  std::uint32_t (*const volatile call)() = trial_function;
  call();
  std::uint64_t count = 0;
  if (::read(counter.get(), &count, sizeof count) != sizeof count) return std::nullopt;
  return count;
}

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGTRAP);
    ::sigprocmask(SIG_BLOCK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

bool has_multi_site_events(const Tracefs& tracefs) {
  return tracefs.read("README").find("Create/append/") != std::string::npos;
}

std::optional<bool> reads_file_offsets(Tracefs& tracefs) {
  if (::access(tracefs.definitions_file(ProbeKind::uprobe).c_str(), W_OK) != 0) return std::nullopt;
  const auto function = reinterpret_cast<std::uintptr_t>(&trial_function);
  const auto variable = reinterpret_cast<std::uintptr_t>(&trial_variable);
  const std::uint64_t offset = offset_in_own_file(function);
  const auto variable_offset = static_cast<std::int64_t>(offset + variable - function);
  const Definition trial{.kind = ProbeKind::uprobe,
                         .event = {"kprobe_trial", fmt::format("offsets_{}", ::getpid())},
                         .place = fmt::format("/proc/self/exe:{:#x}", offset),
                         .arguments = {{"value", fmt::format("@+{}", variable_offset), "u32"}}};
  const BlockedSignals blocked;  // So that the probe is not left behind.
  Editor editor(tracefs);
  if (editor.add(trial)) return std::nullopt;
  const std::optional<std::uint64_t> hits =
      count_trial(tracefs.id(trial.event).value_or(0), fmt::format("value == {}", kTrialValue));
  (void)editor.remove(trial.kind, trial.event);
  return hits ? std::optional(*hits > 0) : std::nullopt;
}

}  // namespace tracefs
