#pragma once
#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

/// A case of the kernel suite. It runs as root in the guest, in an empty folder of its own, with
/// the tools and the workloads on its PATH. It fails if it leaves a probe behind, or if the kernel
/// logs a warning or anything about probes meanwhile.
#define KERNEL_CASE(...) TEST_CASE_METHOD(tests::KernelCase, __VA_ARGS__)

/// Ends a case that cannot run on this kernel, and prints the reason.
#define SKIP_IF(condition, reason) \
  if (condition) {                 \
    WARN("skipped: " << (reason)); \
    return;                        \
  }

namespace tests {

using Words = std::vector<std::string>;

class KernelCase {
 public:
  KernelCase();
  KernelCase(const KernelCase&) = delete;
  KernelCase& operator=(const KernelCase&) = delete;
  ~KernelCase();

 protected:
  /// Lets the kernel log messages that contain `text`, where a case cannot help causing them.
  void allow_kernel_message(std::string text) { allowed_messages_.push_back(std::move(text)); }

 private:
  Scratch folder_;
  base::Fd kernel_log_;
  Words allowed_messages_;
};

/// Runs a command that must succeed.
Outcome must(const Words& command);

/// Runs a line of shell that must succeed, for pipes and redirections.
Outcome must_shell(const std::string& line);

/// Waits until `condition` holds. The case fails if it does not within a minute.
void await(const std::function<bool()>& condition, std::string_view what);
void await_file(const std::string& path);

[[nodiscard]] bool exists(const std::string& path);
void touch(const std::string& path);

/// A command that runs beside the case, and is killed if it outlives this object.
class Background {
 public:
  explicit Background(Words command);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  [[nodiscard]] std::string pid() const { return std::to_string(pid_); }
  /// What it has printed so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;
  /// Waits until its standard error contains `text`.
  void await_message(std::string_view text) const;

  /// Waits until it is within clock_nanosleep.
  void await_sleep() const;

  /// SIGSTOP returns once it has stopped.
  void send(int signal) const;
  /// Sends `signal`, unless it is 0, and waits for the end.
  Outcome finish(int signal = 0);

 private:
  Scratch files_;
  pid_t pid_ = 0;
};

/// Writes to a file of /proc or /sys, as `echo TEXT >> PATH` does.
void poke(const std::string& path, std::string_view text);

/// The kernel's list of probes of all kinds.
[[nodiscard]] std::string defined_probes();

/// Whether the guest runs this series, such as "6.1". It is for what the kernel's source says. To
/// learn what the kernel can do, ask the functions that follow.
[[nodiscard]] bool kernel_is(std::string_view series);
[[nodiscard]] bool kernel_has_symbol(std::string_view name);
/// The first of these that the kernel has, for a function that was renamed or inlined.
[[nodiscard]] std::string first_symbol(const Words& names);
[[nodiscard]] bool kernel_has_module_btf();
/// Takes "sched:sched_switch".
[[nodiscard]] bool kernel_has_event(std::string_view name);
/// Takes "CONFIG_FPROBE", which must be built in.
[[nodiscard]] bool kernel_has_option(std::string_view name);

#ifdef __aarch64__
constexpr bool kIsArm64 = true;
/// How a stack names the function through which every system call passes.
constexpr const char* kSystemCallFrame = "el0_svc+0x";
/// A function that each lseek passes once, and whose debuginfo has `fd` and `offset`.
constexpr const char* kSeekFunction = "__arm64_sys_lseek";
/// test:seek, with lseek's offset, in the kernel's own syntax.
constexpr const char* kRawSeekProbe = "p:test/seek __arm64_sys_lseek offset=+8(%x0):s64";
#else
constexpr bool kIsArm64 = false;
constexpr const char* kSystemCallFrame = "do_syscall_64+0x";
constexpr const char* kSeekFunction = "ksys_lseek";
constexpr const char* kRawSeekProbe = "p:test/seek __x64_sys_lseek offset=+104(%di):s64";
#endif

/// kSeekFunction and the rest of a spec, such as "%return $retval".
[[nodiscard]] inline std::string seek_spec(const std::string& rest) {
  return kSeekFunction + rest;
}

/// "__x64_sys_lseek" or "__arm64_sys_lseek" for "lseek".
[[nodiscard]] std::string system_call(std::string_view name);

/// The value of each ` NAME=VALUE` in `text`, in order. A string keeps its quotes.
[[nodiscard]] Words values_of(std::string_view name, std::string_view text);

/// Probes that live as long as this object.
class Probes {
 public:
  /// Runs `kprobe add ARGUMENTS...`.
  [[nodiscard]] static Probes add(const Words& arguments);
  /// Writes definitions in the kernel's own syntax, such as "p:test/read vfs_read n=%dx:u64".
  [[nodiscard]] static Probes define(const Words& definitions);

  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;
  ~Probes();

  /// "GROUP:EVENT,GROUP:EVENT", as `ktrace record -e` takes them.
  [[nodiscard]] std::string events() const;

 private:
  explicit Probes(const Words& known_before);

  Words names_;  // "GROUP/EVENT"
};

/// Records `events` while `workload` runs, into ./perf.data, and returns `ktrace script`'s text.
std::string record_and_print(const std::string& events, const Words& workload);

/// The main job in one line: adds `spec`, records and prints it, and deletes it.
std::string trace(const std::string& spec, const Words& workload);

/// A mounted filesystem that lives as long as this object.
class Tmpfs {
 public:
  explicit Tmpfs(std::string folder, const std::string& options = {});
  Tmpfs(const Tmpfs&) = delete;
  Tmpfs& operator=(const Tmpfs&) = delete;
  ~Tmpfs();

 private:
  std::string folder_;
};

/// While the result lives, the kernel and its modules have only BTF, as on a production machine.
[[nodiscard]] Tmpfs hide_debuginfo();

}  // namespace tests
