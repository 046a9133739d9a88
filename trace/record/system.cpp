#include "trace/record/system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace trace::record {
namespace {

constexpr int kMaxCpu = 65535;

std::vector<int> read_cpus(std::string_view which) {
  const std::string path = fmt::format("/sys/devices/system/cpu/{}", which);
  std::optional<std::vector<int>> cpus = parse_cpu_list(base::read_file(path));
  if (!cpus) throw base::Error({.message = path + " is not a list of CPUs"});
  return std::move(*cpus);
}

std::vector<pid_t> numbered_entries(const std::string& folder) {
  std::vector<pid_t> numbers;
  std::error_code error;  // A task can end at any moment.
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (const auto number = base::parse_integer<pid_t>(name)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

/// A first-version hierarchy with the perf_event controller takes it from the unified one.
std::string cgroup_root() {
  const std::string mounts = base::read_file("/proc/self/mounts");
  std::string root;
  for (const std::string_view line : base::lines(mounts)) {
    const std::vector<std::string_view> words = base::words(line);
    if (words.size() < 4) continue;
    if (words[2] == "cgroup" && words[3].find("perf_event") != std::string_view::npos) {
      return std::string(words[1]);
    }
    if (words[2] == "cgroup2" && root.empty()) root = words[1];
  }
  if (root.empty()) {
    throw base::Error({.message = "no cgroup file system is mounted",
                       .hint = "as root: mount -t cgroup2 cgroup2 /sys/fs/cgroup"});
  }
  return root;
}

}  // namespace

std::optional<std::vector<int>> parse_cpu_list(std::string_view text) {
  std::set<int> cpus;
  for (const std::string_view range : base::split(text, ',')) {
    const std::vector<std::string_view> ends = base::split(range, '-');
    const auto first = base::parse_integer<int>(base::trim(ends.front()));
    const auto last = base::parse_integer<int>(base::trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last || *last > kMaxCpu) return {};
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.insert(cpu);
  }
  return std::vector(cpus.begin(), cpus.end());
}

std::vector<int> online_cpus() {
  return read_cpus("online");
}

std::vector<int> present_cpus() {
  return read_cpus("present");
}

bool proc_is_ours() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self", error) == std::to_string(::getpid());
}

std::vector<pid_t> all_processes() {
  return numbered_entries("/proc");
}

std::vector<pid_t> threads_of(pid_t process) {
  return numbered_entries(fmt::format("/proc/{}/task", process));
}

std::optional<pid_t> process_of(pid_t thread) {
  const std::string status =
      base::try_read_file(fmt::format("/proc/{}/status", thread)).value_or("");
  for (const std::string_view line : base::lines(status)) {
    if (line.starts_with("Tgid:")) return base::parse_integer<pid_t>(base::trim(line.substr(5)));
  }
  return std::nullopt;
}

bool kernel_has_function(std::string_view name) {
  const std::string symbols = base::try_read_file("/proc/kallsyms").value_or("");
  return symbols.find(fmt::format(" {}\n", name)) != std::string::npos;
}

base::Fd open_cgroup(const std::string& name) {
  const std::string root = cgroup_root();
  const std::string path = name.starts_with(root) ? name : root + '/' + name;
  base::Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) return folder;
  const int code = errno;
  throw base::system_error(code, fmt::format("cannot open the cgroup '{}'", name),
                           "a cgroup is a folder under " + root);
}

}  // namespace trace::record
