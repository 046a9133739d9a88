#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

// The CPUs, tasks and cgroups of the running system.
namespace trace::record {

/// "0,2-4" as ascending numbers; nothing if it is malformed or a number is beyond any machine.
[[nodiscard]] std::optional<std::vector<int>> parse_cpu_list(std::string_view text);

[[nodiscard]] std::vector<int> online_cpus();
/// With those that are offline.
[[nodiscard]] std::vector<int> present_cpus();

/// False where /proc was mounted in another PID namespace, and so numbers tasks differently.
[[nodiscard]] bool proc_is_ours();

[[nodiscard]] std::vector<pid_t> all_processes();
/// Ascending; empty if there is no such process.
[[nodiscard]] std::vector<pid_t> threads_of(pid_t process);
/// Nothing if there is no such thread.
[[nodiscard]] std::optional<pid_t> process_of(pid_t thread);

/// Whether the running kernel has a function of that name. It reads all of kallsyms.
[[nodiscard]] bool kernel_has_function(std::string_view name);

/// The folder of a cgroup, named from the root of the hierarchy or by its full path.
[[nodiscard]] base::Fd open_cgroup(const std::string& name);

}  // namespace trace::record
