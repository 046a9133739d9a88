#include "bpf/features.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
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

}  // namespace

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
