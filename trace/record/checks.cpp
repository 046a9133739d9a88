#include "trace/record/checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>

#include "arch/architecture.h"
#include "base/file.h"
#include "base/text.h"

namespace trace::record {
namespace {

constexpr auto kVdsoSyscalls = std::to_array<std::string_view>(
    {"_clock_gettime", "_clock_getres", "_gettimeofday", "_time", "_getcpu"});
constexpr auto kSchedulerStats =
    std::to_array<std::string_view>({"sched:sched_stat_wait", "sched:sched_stat_sleep",
                                     "sched:sched_stat_iowait", "sched:sched_stat_blocked"});

std::optional<std::string> read_switch(const std::string& path) {
  const std::optional<std::string> text = base::try_read_file(path);
  return text ? std::optional<std::string>(base::trim(*text)) : std::nullopt;
}

void check_kprobes(const std::string& root, Checks& checks) {
  const auto enabled = read_switch(root + "/sys/kernel/debug/kprobes/enabled");
  if (!enabled) {
    checks.unchecked.emplace_back(
        "kprobes may be switched off (/sys/kernel/debug/kprobes/enabled cannot be read)");
  } else if (enabled == "0") {
    checks.warnings.push_back({.message = "kprobes are switched off, so none of them fires",
                               .hint = "as root: echo 1 > /sys/kernel/debug/kprobes/enabled"});
  } else {
    checks.passed.emplace_back("kprobes are on");
  }
}

void check_ftrace(const std::string& root, Checks& checks) {
  const auto enabled = read_switch(root + "/proc/sys/kernel/ftrace_enabled");
  if (enabled == "0") {
    checks.warnings.push_back(
        {.message = "ftrace is switched off, and a probe at a function's entry or return needs it",
         .hint = "as root: sysctl kernel.ftrace_enabled=1"});
  } else if (enabled) {
    checks.passed.emplace_back("ftrace is on");
  }
}

/// A live patch sends a function's callers to a new copy, past any probe in the old one.
void check_live_patches(const std::string& root, Checks& checks) {
  std::error_code absent;
  for (const auto& patch :
       std::filesystem::directory_iterator(root + "/sys/kernel/livepatch", absent)) {
    if (read_switch(patch.path() / "enabled") != "1") continue;
    checks.unchecked.push_back(fmt::format("the live patch {} may have replaced the function",
                                           patch.path().filename().string()));
  }
}

void check_scheduler_stats(const std::string& root, Checks& checks) {
  if (read_switch(root + "/proc/sys/kernel/sched_schedstats") != "0") {
    checks.passed.emplace_back("the scheduler's statistics are on");
    return;
  }
  checks.warnings.push_back(
      {.message = "the scheduler's statistics are switched off, so sched_stat_wait, _sleep, "
                  "_iowait and _blocked do not fire",
       .hint = "as root: sysctl kernel.sched_schedstats=1"});
}

/// The kernel lists its symbols to anyone, but may print each address as 0. Only per-CPU variables
/// can come before the first function, so little of the list is read.
bool kallsyms_hides_addresses(const std::string& root) {
  std::ifstream symbols(root + "/proc/kallsyms");
  for (std::string line; std::getline(symbols, line);) {
    const std::vector<std::string_view> words = base::words(line);  // ADDRESS TYPE NAME
    if (words.size() < 3 || (words[1] != "T" && words[1] != "t")) continue;
    return words[0].find_first_not_of('0') == std::string_view::npos;
  }
  return true;
}

void check_kernel_addresses(const std::string& root, Checks& checks) {
  if (!kallsyms_hides_addresses(root)) return;
  const bool hidden_from_all = read_switch(root + "/proc/sys/kernel/kptr_restrict") == "2";
  checks.warnings.push_back(
      {.message = fmt::format("the kernel hides its addresses {}, so its functions have no names",
                              hidden_from_all ? "even from root (kernel.kptr_restrict is 2)"
                                              : "from a process without CAP_SYSLOG"),
       .hint = hidden_from_all ? "as root: sysctl kernel.kptr_restrict=1"
                               : "run as root with CAP_SYSLOG, which a container must be given"});
}

}  // namespace

void EventKinds::add(EventKind kind, std::string_view name) {
  kprobes |= kind == EventKind::kprobe;
  uprobes |= kind == EventKind::uprobe;
  if (kind == EventKind::uprobe || kind == EventKind::counter) return;
  scheduler_stats |= std::ranges::count(kSchedulerStats, name) != 0;
  const auto names_system_call = [&](const arch::Architecture* each) {
    // An event need not have kept the underscores with which its function begins.
    const std::string_view prefix = each->system_call_prefix;
    return name.find(prefix.substr(prefix.find_first_not_of('_'))) != std::string_view::npos;
  };
  const bool is_syscall =
      name.starts_with("syscalls:") || std::ranges::any_of(arch::all(), names_system_call);
  if (!is_syscall) return;
  native_syscalls = true;
  for (const std::string_view ending : kVdsoSyscalls) vdso_syscalls |= name.ends_with(ending);
}

void EventKinds::add(const EventKinds& other) {
  kprobes |= other.kprobes;
  uprobes |= other.uprobes;
  native_syscalls |= other.native_syscalls;
  vdso_syscalls |= other.vdso_syscalls;
  scheduler_stats |= other.scheduler_stats;
  kernel_addresses |= other.kernel_addresses;
}

std::string Checks::summary() const {
  std::string text;
  for (std::size_t index = 0; index < passed.size(); ++index) {
    if (index == 0) {
      text += "checked that ";
    } else {
      text += index + 1 == passed.size() ? " and " : ", ";
    }
    text += passed[index];
  }
  if (unchecked.empty()) return text;
  return fmt::format("{}{}not ruled out: {}", text, text.empty() ? "" : "; ",
                     fmt::join(unchecked, "; "));
}

Checks check_switches(const EventKinds& kinds, const std::string& root) {
  Checks checks;
  if (kinds.kprobes) {
    check_kprobes(root, checks);
    check_ftrace(root, checks);
    check_live_patches(root, checks);
  }
  if (kinds.scheduler_stats) check_scheduler_stats(root, checks);
  if (kinds.kernel_addresses) check_kernel_addresses(root, checks);
  if (kinds.uprobes) {
    checks.unchecked.emplace_back(
        "the program may run another copy of the probed file, or map it writable or shared");
  }
  if (kinds.native_syscalls) {
    checks.unchecked.emplace_back("seccomp may refuse the call first, or io_uring do its work");
  }
  if (kinds.vdso_syscalls) {
    checks.unchecked.emplace_back("the vDSO answers calls for the time without the kernel");
  }
  return checks;
}

}  // namespace trace::record
