#include "probe/query/checkup.h"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/file.h"
#include "base/text.h"
#include "elf/locate.h"
#include "probe/query/queries.h"
#include "probe/target/distribution.h"
#include "tracefs/features.h"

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

/// What tracefs's probes can do. Those that this user cannot ask about are left out.
std::vector<Finding> check_probe_features() try {
  tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  if (!has_multi_site_events(tracefs))
    return {
        {"sites", "an event cannot have several, so no probe is added", "boot Linux 5.4 or later"}};
  std::vector<Finding> findings = {{"sites", "an event can have several"}};
  const std::optional<bool> reads_offsets = reads_file_offsets(tracefs);
  if (reads_offsets == true)
    findings.push_back({"offsets", "a return probe can read a program's static variables"});
  if (reads_offsets == false) {
    findings.push_back(
        {"offsets",
         "this kernel misreads them, so a return probe cannot read a program's static variables",
         "update the kernel, or read them at an entry or a line"});
  }
  return findings;
} catch (const base::Error&) {
  return {};
}

/// Whether perf_event_open knows what `attr` asks for. Nothing if this user may not ask.
std::optional<bool> is_known_to_perf(perf_event_attr attr) {
  attr.type = PERF_TYPE_SOFTWARE;
  attr.size = sizeof attr;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.disabled = attr.exclude_kernel = 1;
  const base::Fd event(
      static_cast<int>(::syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (event) return true;
  return errno == EINVAL ? std::optional(false) : std::nullopt;
}

std::vector<Finding> check_recording_features() {
  const std::optional<bool> counts_losses = is_known_to_perf({.read_format = PERF_FORMAT_LOST});
  if (!counts_losses) return {};
  if (*counts_losses) return {{"losses", "the kernel counts them for each event"}};
  return {{"losses", "the kernel reports them only for a whole ring, once it has room again",
           "boot a kernel with PERF_FORMAT_LOST, such as Linux 6.0 or later"}};
}

std::vector<Finding> check_kallsyms() {
  if (elf::Kallsyms(base::try_read_file("/proc/kallsyms").value_or("")).has_variables())
    return {{"kallsyms", "lists variables too"}};
  return {{"kallsyms", "lists no variables, so those of a loaded module cannot be read",
           "boot a kernel built with CONFIG_KALLSYMS_ALL=y"}};
}

/// Only a loaded module can show it.
std::vector<Finding> check_module_btf() {
  const std::string modules = setting("/proc/modules");
  if (modules.empty() || !exists("/sys/kernel/btf/vmlinux")) return {};
  for (const std::string_view line : base::lines(modules)) {
    if (exists(fmt::format("/sys/kernel/btf/{}", line.substr(0, line.find(' ')))))
      return {{"module BTF", "modules have types even without debuginfo"}};
  }
  return {{"module BTF", "modules have none, so their values need debuginfo or a cast",
           "boot a kernel built with CONFIG_DEBUG_INFO_BTF_MODULES=y"}};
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
  if (modes.empty()) return {"lockdown", "none is reported"};
  if (modes.find("[none]") != std::string::npos) return {"lockdown", "none"};
  return {"lockdown", "integrity, which allows probes"};
}

Finding check_perf_engine() {
  const std::string level = setting("/proc/sys/kernel/perf_event_paranoid");
  if (level.empty())
    return {"perf engine", "this kernel has no perf events", "it needs CONFIG_PERF_EVENTS"};
  if (::geteuid() != 0 && level != "-1")
    return {"perf engine", "this user may not read the kernel's events", "run as root"};
  return {"perf engine", "by perf events on tracefs"};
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
  std::vector<Finding> findings = {check_probes("kprobe"),
                                   check_probes("uprobe"),
                                   check_tracefs(),
                                   check_btf(),
                                   debuginfo,
                                   check_source(targets, cures, debuginfo.cure.empty()),
                                   check_permissions(),
                                   check_lockdown(),
                                   check_limits()};
  for (const auto check :
       {check_probe_features, check_module_btf, check_kallsyms, check_recording_features})
    std::ranges::move(check(), std::back_inserter(findings));
  findings.push_back(check_perf_engine());
  return findings;
}

}  // namespace probe
