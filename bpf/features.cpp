#include "bpf/features.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "arch/architecture.h"
#include "bpf/objects.h"

namespace bpf {
namespace {

Code calling(bpf_func_id helper) {
  Assembler code;
  code.call(helper);
  code.leave(0);
  return code.finish();
}

Code reading_kernel() {
  Assembler code;
  code.point(r1, {r10, -8});
  code.move(r2, 8);
  code.move(r3, 0);
  code.call(BPF_FUNC_probe_read_kernel);
  code.leave(0);
  return code.finish();
}

base::Fd load_trivial(const ProgramKind& kind = {}) {
  return load_program(kind, calling(BPF_FUNC_get_smp_processor_id));
}

std::optional<base::Diagnostic> find_obstacle() {
  if (!load_trivial()) {
    if (errno == EPERM || errno == EACCES) {
      return {{.message = "this user may not load BPF programs",
               .hint = "run as root, or with CAP_BPF and CAP_PERFMON"}};
    }
    return {{.message =
                 std::string("this kernel runs no BPF tracing programs: ") + std::strerror(errno),
             .hint = "it needs CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS"}};
  }
  if (!load_program({}, reading_kernel())) {
    return {{.message = "BPF programs may not read the kernel's memory",
             .hint = "it may be in lockdown: see /sys/kernel/security/lockdown"}};
  }
  if (::access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    return {{.message = "this kernel has no BTF", .hint = "it needs CONFIG_DEBUG_INFO_BTF"}};
  return std::nullopt;
}

bool kernel_is_preemptible() {
  if (const auto modes = base::try_read_file("/sys/kernel/debug/sched/preempt")) {
    return modes->find("(none)") == std::string::npos &&
           modes->find("(voluntary)") == std::string::npos;
  }
  utsname names{};
  return ::uname(&names) != 0 || std::strstr(names.version, "PREEMPT") != nullptr;
}

/// Some arm64 kernels do not step past a breakpoint that has a BPF program, and hit it for ever. So
/// one is tried in a child process, which an alarm can end.
bool breakpoints_work() {
  const base::Fd program = load_trivial({.type = BPF_PROG_TYPE_PERF_EVENT});
  if (!program) return false;
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the kernel would discard the exit status.
  const pid_t child = ::fork();
  if (child == 0) {
    pid_t (*const volatile harmless)() = ::getppid;
    const perf_event_attr attr = breakpoint_attr(reinterpret_cast<std::uintptr_t>(harmless));
    const int event = static_cast<int>(::syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0));
    if (::ioctl(event, PERF_EVENT_IOC_SET_BPF, program.get()) != 0) ::_exit(1);
    std::signal(SIGALRM, SIG_DFL);
    ::alarm(2);
    ::ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
    harmless();
    std::uint64_t hits = 0;
    ::_exit(::read(event, &hits, sizeof hits) > 0 && hits == 1 ? 0 : 1);
  }
  int status = 1;
  return child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child && status == 0;
}

}  // namespace

perf_event_attr breakpoint_attr(std::uint64_t address) {
  const unsigned alignment = arch::running().instruction_alignment;
  perf_event_attr attr{.type = PERF_TYPE_BREAKPOINT, .size = PERF_ATTR_SIZE_VER7, .disabled = 1};
  attr.sample_period = 1;
  attr.bp_type = HW_BREAKPOINT_X;
  attr.bp_addr = address;
  // Where instructions have no one size, the kernel wants that of a word.
  attr.bp_len = alignment > 1 ? alignment : sizeof(long);
  return attr;
}

bool has_breakpoints() {
  static const bool has = breakpoints_work();
  return has;
}

const std::optional<base::Diagnostic>& obstacle() {
  static const std::optional<base::Diagnostic> found = find_obstacle();
  return found;
}

bool has_cookies() {
  static const bool has = static_cast<bool>(load_program({}, calling(BPF_FUNC_get_attach_cookie)));
  return has;
}

bool has_kprobe_multi() {
  static const bool has =
      knows_kprobe_multi(load_trivial({.attach_type = BPF_TRACE_KPROBE_MULTI}).get());
  return has;
}

bool has_uprobe_multi() {
  static const bool has = knows_uprobe_multi(load_trivial({.attach_type = kUprobeMulti}).get());
  return has;
}

bool has_sleeping_uprobes() {
  static const bool has = static_cast<bool>(load_trivial({.may_sleep = true}));
  return has;
}

bool trampolines_are_exact() {
  // A return's caller is read from the trampoline's frame, whose layout is known only where calls
  // push their return addresses.
  if (arch::running().link_register) return false;
  // The count of skipped runs came with the guard against recursion.
  return skipped_runs(load_trivial().get()).has_value() && !kernel_is_preemptible();
}

std::string mechanisms() {
  std::string names = "probes, tracepoints";
  if (trampolines_are_exact()) names += ", fentry";
  if (has_kprobe_multi()) names += ", kprobe_multi";
  if (has_uprobe_multi()) names += ", uprobe_multi";
  return names;
}

}  // namespace bpf
