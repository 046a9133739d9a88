#include "probe/query/checkup.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "elf/locate.h"
#include "probe/query/queries.h"
#include "probe/target/distribution.h"
#include "tracefs/tracefs.h"

namespace probe {
namespace {

bool exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

std::string setting(const std::string& path) {
  return std::string(base::trim(base::try_read_file(path).value_or("")));
}

Finding check_tracefs() try {
  return {"tracefs", "is at " + tracefs::Tracefs::find().path("")};
} catch (const base::Error& error) {
  return {"tracefs", error.what(), error.diagnostic().hint};
}

/// Anyone can see whether the kernel has the event source, unlike the files of tracefs.
Finding check_probes(const std::string& kind) {
  const std::string check = kind + 's';
  if (!exists("/sys/bus/event_source/devices/" + kind)) {
    return {check, "this kernel has none",
            fmt::format("boot a kernel built with CONFIG_{}PROBE_EVENTS=y",
                        kind == "kprobe" ? 'K' : 'U')};
  }
  if (kind == "uprobe") return {check, "programs and libraries can be probed"};
  if (setting("/sys/kernel/debug/kprobes/enabled") == "0")
    return {check, "are switched off", "echo 1 > /sys/kernel/debug/kprobes/enabled"};
  if (setting("/proc/sys/kernel/ftrace_enabled") == "0")
    return {check, "need ftrace at a function's entry, and it is off",
            "sysctl kernel.ftrace_enabled=1"};
  return {check, "the kernel and its modules can be probed"};
}

Finding check_btf() {
  if (exists("/sys/kernel/btf/vmlinux"))
    return {"BTF", "entries and returns have types even without debuginfo"};
  return {"BTF", "this kernel has none",
          "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, or install its debuginfo"};
}

Finding check_debuginfo(Targets& targets, const Cures& cures) try {
  const Target& kernel = targets.chosen();
  if (kernel.debug_info() != nullptr) return {"debuginfo", "is in " + kernel.code()->path()};
  return {"debuginfo", "none was found for this build, so lines and locals cannot be probed",
          cures.debuginfo};
} catch (const base::Error& error) {
  return {"debuginfo", error.what(), cures.debuginfo};
}

Finding check_source(Targets& targets, const Cures& cures, bool has_debuginfo) {
  if (!has_debuginfo)
    return {"source", "can be checked only against debuginfo", "get the debuginfo first"};
  try {
    Warnings ignored;
    (void)list_lines("vfs_read:0-0", targets, ignored);
    return {"source", "was found, and matches the debuginfo"};
  } catch (const base::Error& error) {
    return {"source", error.what(), cures.source};
  }
}

Finding check_permissions() {
  if (::geteuid() != 0) {
    return {"permissions",
            fmt::format("probes and tracepoints need root; kernel.perf_event_paranoid is {}",
                        setting("/proc/sys/kernel/perf_event_paranoid")),
            "run with sudo"};
  }
  if (setting("/proc/sys/kernel/kptr_restrict") == "2")
    return {"permissions", "the kernel hides its addresses even from root",
            "sysctl kernel.kptr_restrict=1"};
  // CAP_SYS_ADMIN, which a container's root often lacks.
  constexpr std::uint64_t kAdministrator = 1 << 21;
  const std::string status = setting("/proc/self/status");
  for (const std::string_view line : base::lines(status)) {
    if (line.starts_with("CapEff:") &&
        (base::parse_integer<std::uint64_t>(base::words(line).back(), 16).value_or(0) &
         kAdministrator) == 0) {
      return {"permissions", "root lacks CAP_SYS_ADMIN here",
              "run on the host, or in a privileged container"};
    }
  }
  return {"permissions", "root"};
}

Finding check_lockdown() {
  const std::string modes = setting("/sys/kernel/security/lockdown");
  if (modes.find("[confidentiality]") != std::string::npos) {
    return {"lockdown", "confidentiality, which forbids kprobes and tracefs",
            "boot with lockdown=integrity, or without Secure Boot"};
  }
  return {"lockdown", modes.empty() ? "none is reported"
                      : modes.find("[none]") != std::string::npos
                          ? "none"
                          : "integrity, which allows probes"};
}

/// Recording takes a descriptor for each event on each CPU.
Finding check_limits() {
  constexpr std::uint64_t kEnoughEvents = 500;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const std::uint64_t cpus = ::sysconf(_SC_NPROCESSORS_CONF);
  return {"limits",
          fmt::format("{} open files allow {} events at once on {}", files.rlim_max,
                      files.rlim_max / cpus, base::counted(cpus, "CPU")),
          files.rlim_max / cpus < kEnoughEvents
              ? fmt::format("as root: ulimit -n {}", 2 * kEnoughEvents * cpus)
              : ""};
}

}  // namespace

std::vector<Finding> check_machine(Targets& targets) {
  const Cures cures = cures_for(elf::running_release());
  const Finding debuginfo = check_debuginfo(targets, cures);
  return {check_probes("kprobe"),
          check_probes("uprobe"),
          check_tracefs(),
          check_btf(),
          debuginfo,
          check_source(targets, cures, debuginfo.cure.empty()),
          check_permissions(),
          check_lockdown(),
          check_limits()};
}

}  // namespace probe
