#include "trace/record/synthesize.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <map>
#include <optional>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "elf/locate.h"
#include "trace/data/encode.h"
#include "trace/record/system.h"

namespace trace::record {
namespace {

using data::append;

std::uint64_t hex(std::string_view text) {
  return base::parse_integer<std::uint64_t>(text, 16).value_or(0);
}

/// Reads no further than it must, since the kernel takes 0.1 s to print all of its symbols.
std::uint64_t kernel_symbol(std::string_view name) {
  std::ifstream symbols("/proc/kallsyms");
  const std::string ending = fmt::format(" {}", name);
  for (std::string line; std::getline(symbols, line);) {
    if (line.ends_with(ending)) return hex(std::string_view(line).substr(0, line.find(' ')));
  }
  return 0;
}

/// _text and its address, or else _stext: a kallsyms without variables may start only there.
std::pair<std::string, std::uint64_t> kernel_start() {
  std::ifstream symbols("/proc/kallsyms");
  std::optional<std::uint64_t> stext;
  for (std::string line; std::getline(symbols, line);) {
    const std::uint64_t address = hex(std::string_view(line).substr(0, line.find(' ')));
    if (line.ends_with(" _text")) return {"_text", address};
    if (line.ends_with(" _stext")) stext = address;
    if (stext && address > *stext) break;
  }
  return {"_stext", stext.value_or(0)};
}

/// From the image's first byte of code to its last of data, as root can see in /proc/iomem.
std::uint64_t kernel_size(std::uint64_t start) {
  const std::string regions = base::try_read_file("/proc/iomem").value_or("");
  std::uint64_t low = UINT64_MAX;
  std::uint64_t high = 0;
  for (const std::string_view line : base::lines(regions)) {
    if (line.find(" : Kernel ") == std::string_view::npos) continue;
    const std::vector<std::string_view> ends = base::split(base::words(line).front(), '-');
    low = std::min(low, hex(ends.front()));
    high = std::max(high, hex(ends.back()));
  }
  return high > low ? high + 1 - low : std::max(kernel_symbol("_etext"), start) - start;
}

std::map<std::string, std::string> module_paths() {
  const std::string folder = fmt::format("/lib/modules/{}/", elf::running_release());
  const std::string list = base::try_read_file(folder + "modules.dep").value_or("");
  std::map<std::string, std::string> paths;
  for (const std::string_view line : base::lines(list)) {
    const std::string path(line.substr(0, line.find(':')));
    paths.emplace(module_name(path), path.starts_with('/') ? path : folder + path);
  }
  return paths;
}

struct Module {
  std::string name;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
};

std::vector<Module> loaded_modules() {
  const std::string list = base::try_read_file("/proc/modules").value_or("");
  std::vector<Module> modules;
  for (const std::string_view line : base::lines(list)) {
    // NAME SIZE USERS DEPENDENTS STATE 0xADDRESS
    const std::vector<std::string_view> words = base::words(line);
    if (words.size() < 6 || !words[5].starts_with("0x")) continue;
    modules.push_back({std::string(words[0]), hex(words[5].substr(2)),
                       base::parse_integer<std::uint64_t>(words[1]).value_or(0)});
  }
  // The size includes data, which since Linux 6.4 lies elsewhere.
  std::ranges::sort(modules, {}, &Module::start);
  for (std::size_t index = 1; index < modules.size(); ++index) {
    Module& before = modules[index - 1];
    before.size = std::min(before.size, modules[index].start - before.start);
  }
  return modules;
}

std::string kernel_map(std::uint64_t start, std::uint64_t size, std::uint64_t offset,
                       std::string_view name) {
  std::string body;
  append(body, std::int32_t{-1}, std::int32_t{0}, start, size, offset);
  data::append_padded(body, name);
  return encode_stamped(PERF_RECORD_MMAP, std::move(body), PERF_RECORD_MISC_KERNEL, {});
}

/// `line` is one of /proc/PID/maps.
std::string user_map(pid_t process, const std::string& line, bool with_data_maps) {
  std::uint64_t start = 0, end = 0, offset = 0, inode = 0;
  std::uint32_t major = 0, minor = 0;
  std::array<char, 5> mode{};
  int path_at = 0;
  if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
                  &start, &end, mode.data(), &offset, &major, &minor, &inode, &path_at) != 7) {
    return {};
  }
  const bool executable = mode[2] == 'x';
  if (!executable && !with_data_maps) return {};
  const std::uint32_t protection = (mode[0] == 'r' ? PROT_READ : 0) |
                                   (mode[1] == 'w' ? PROT_WRITE : 0) | (executable ? PROT_EXEC : 0);
  const std::uint32_t flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
  const std::string path = line.substr(path_at, PATH_MAX);
  std::string body;
  append(body, process, process, start, end - start, offset, major, minor, inode, std::uint64_t{0},
         protection, flags);
  data::append_padded(body, path.empty() ? "//anon" : path);
  return encode_stamped(PERF_RECORD_MMAP2, std::move(body),
                        PERF_RECORD_MISC_USER | (executable ? 0 : PERF_RECORD_MISC_MMAP_DATA),
                        {.pid = process, .tid = process});
}

}  // namespace

std::string encode_stamped(std::uint32_t type, std::string body, unsigned misc,
                           const data::Stamp& stamp, std::uint64_t id) {
  append(body, stamp.pid, stamp.tid, stamp.time, std::max(stamp.cpu, 0), std::uint32_t{0}, id);
  return data::encode_record(type, body, misc);
}

std::string module_name(std::string_view path) {
  path.remove_prefix(path.starts_with('[') ? 1 : path.rfind('/') + 1);
  std::string name(path.substr(0, path.find_first_of(".]")));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string KernelMaps::all() {
  const auto [anchor, text] = kernel_start();
  if (text == 0) return {};
  modules_.clear();
  // The name and the offset tell a reader where this symbol lay, and so how KASLR moved the rest.
  return kernel_map(text, kernel_size(text), text, "[kernel.kallsyms]" + anchor) + new_modules();
}

std::string KernelMaps::new_modules() {
  const auto known = std::exchange(modules_, {});
  std::optional<std::map<std::string, std::string>> paths;
  std::string records;
  for (const Module& module : loaded_modules()) {
    const auto& loaded = *modules_.emplace(module.name, module.start).first;
    if (module.start == 0 || known.contains(loaded)) continue;
    if (!paths) paths = module_paths();
    const auto path = paths->try_emplace(module.name, fmt::format("[{}]", module.name)).first;
    records += kernel_map(module.start, module.size, 0, path->second);
  }
  return records;
}

std::string synthesize_comm(pid_t process, pid_t thread, std::string_view comm) {
  constexpr std::size_t kLongestComm = 15;  // /proc adds to the names of kernel threads.
  std::string body;
  append(body, process, thread);
  data::append_padded(body, comm.substr(0, kLongestComm));
  return encode_stamped(PERF_RECORD_COMM, std::move(body), 0, {.pid = process, .tid = thread});
}

std::string synthesize_process(pid_t process, bool with_data_maps) {
  std::string records;
  std::string maps;
  for (const pid_t thread : threads_of(process)) {
    const std::string folder = fmt::format("/proc/{}/task/{}/", process, thread);
    std::string comm = base::try_read_file(folder + "comm").value_or("");
    if (comm.empty()) continue;
    comm.pop_back();
    records += synthesize_comm(process, thread, comm);
    // A main thread that has exited before the others shows no maps.
    if (maps.empty()) maps = base::try_read_file(folder + "maps").value_or("");
  }
  for (const std::string_view line : base::lines(maps)) {
    records += user_map(process, std::string(line), with_data_maps);
  }
  return records;
}

}  // namespace trace::record
