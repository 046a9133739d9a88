#include "probe/target/find_files.h"

#include <fmt/core.h>
#include <glob.h>
#include <libkmod.h>

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <memory>
#include <vector>

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "elf/file.h"
#include "probe/spec/spec.h"

namespace probe {
namespace {

namespace fs = std::filesystem;

/// What /proc puts after the path that a file had.
constexpr std::string_view kDeletedSuffix = " (deleted)";

/// Like fs::canonical, but an absolute symlink leads from `root`.
std::string resolve_in(const std::string& root, const fs::path& path) {
  constexpr unsigned kMaxLinks = 40;
  std::error_code ignored;
  if (root.empty()) return fs::canonical(path, ignored);
  std::deque<fs::path> rest(path.begin(), path.end());
  fs::path done = "/";
  for (unsigned links = 0; !rest.empty() && links <= kMaxLinks;) {
    const fs::path next = (done / rest.front()).lexically_normal();
    rest.pop_front();
    const fs::path link = fs::read_symlink(root + next.string(), ignored);
    if (link.empty()) {
      done = next;
    } else {
      ++links;
      rest.insert(rest.begin(), link.begin(), link.end());
    }
  }
  return rest.empty() && fs::exists(root + done.string(), ignored) ? root + done.string() : "";
}

std::vector<std::string> expand(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

std::vector<std::string> folders_in(const char* variable) {
  const char* list = std::getenv(variable);
  const std::vector<std::string_view> folders = base::split(list == nullptr ? "" : list, ':');
  return {folders.begin(), folders.end()};
}

std::vector<std::string> library_folders(const std::string& root) {
  std::vector<std::string> folders = folders_in("LD_LIBRARY_PATH");
  for (const std::string& file : expand(root + "/etc/ld.so.conf.d/*.conf")) {
    const std::string text = base::try_read_file(file).value_or("");
    for (const std::string_view line : base::lines(text)) {
      if (line.starts_with('/')) folders.emplace_back(base::trim(line));
    }
  }
  folders.insert(folders.end(), {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return folders;
}

}  // namespace

std::string find_binary(const std::string& name, const std::string& root) {
  std::error_code ignored;
  std::string path = resolve_in(root, name);
  const bool is_path = name.find('/') != std::string::npos;
  // A link in /proc, such as a process's exe, leads to its file even if no path does any more.
  if (root.empty() && name.starts_with("/proc/") && fs::is_regular_file(name, ignored) &&
      !fs::equivalent(name, path, ignored)) {
    return name;
  }
  if (!path.empty() && (is_path || !fs::is_directory(path, ignored))) return path;
  if (is_path)
    fail({}, fmt::format("there is no file {}{}", name, root.empty() ? "" : " under " + root));
  std::vector<std::string> candidates;
  for (const std::string& folder : folders_in("PATH")) candidates.push_back(folder + '/' + name);
  for (const std::string& folder : library_folders(root)) {
    for (const char* form : {"{}{}/{}", "{}{}/{}.[0-9]*", "{}{}/{}.so*", "{}{}/lib{}.so*"}) {
      for (const std::string& match : expand(fmt::format(fmt::runtime(form), root, folder, name))) {
        candidates.push_back(match.substr(root.size()));
      }
    }
  }
  for (const std::string& candidate : candidates) {
    path = resolve_in(root, candidate);
    const auto file = elf::File::try_open(path);
    if (file && file->is_64_bit_little_endian()) return path;
  }
  fail({}, fmt::format("there is no program or library '{}'", name), "give its path");
}

std::optional<MappedCopy> find_mapped_copy(pid_t process, std::string_view path) {
  const std::string folder = fmt::format("/proc/{}/", process);
  const std::optional<std::string> maps = base::try_read_file(folder + "maps");
  if (!maps) return std::nullopt;
  std::error_code ignored;
  MappedCopy copy{.program = fs::read_symlink(folder + "exe", ignored)};
  const std::string deleted = fmt::format("{}{}", path, kDeletedSuffix);
  // "BEGIN-END PERMISSIONS OFFSET DEVICE INODE PATH"
  for (const std::string_view line : base::lines(*maps)) {
    const std::string_view mapped = line.substr(std::min(line.find('/'), line.size()));
    if (mapped == path) copy.is_current = true;
    if (mapped != deleted || !copy.earlier.empty()) continue;
    const auto ends = base::split(line.substr(0, line.find(' ')), '-');
    const auto number = [](std::string_view hex) {
      return base::parse_integer<std::uint64_t>(hex, 16).value_or(0);
    };
    copy.earlier = copy.program == deleted ? folder + "exe"
                                           : fmt::format("{}map_files/{:x}-{:x}", folder,
                                                         number(ends.front()), number(ends.back()));
  }
  return copy;
}

std::string program_name(const std::string& path) {
  std::error_code ignored;
  const fs::path linked = path.starts_with("/proc/") ? fs::read_symlink(path, ignored) : "";
  std::string name = (linked.empty() ? fs::path(path) : linked).filename();
  if (!linked.empty() && name.ends_with(kDeletedSuffix))
    name.resize(name.size() - kDeletedSuffix.size());
  return name;
}

std::optional<ModuleFile> find_module(const std::string& name, const std::string& release) {
  static constexpr const char* kLibrary = "libkmod.so.2";  // It brings libcrypto with it.
  const char* const no_configuration = nullptr;
  const std::unique_ptr<kmod_ctx, kmod_ctx* (*)(kmod_ctx*)> context(
      IMPORTED(kLibrary, kmod_new)(("/lib/modules/" + release).c_str(), &no_configuration),
      IMPORTED(kLibrary, kmod_unref));
  kmod_module* raw = nullptr;
  if (!context) return std::nullopt;
  IMPORTED(kLibrary, kmod_set_log_priority)(context.get(), 0);
  if (IMPORTED(kLibrary, kmod_module_new_from_name)(context.get(), name.c_str(), &raw) != 0)
    return std::nullopt;
  const std::unique_ptr<kmod_module, kmod_module* (*)(kmod_module*)> module(
      raw, IMPORTED(kLibrary, kmod_module_unref));
  if (const char* path = IMPORTED(kLibrary, kmod_module_get_path)(raw)) return ModuleFile{path};
  if (IMPORTED(kLibrary, kmod_module_get_initstate)(raw) == KMOD_MODULE_BUILTIN)
    return ModuleFile{};
  return std::nullopt;
}

}  // namespace probe
