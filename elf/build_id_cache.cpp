#include "elf/build_id_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"

namespace elf {
namespace {

namespace fs = std::filesystem;

constexpr std::array kCopyNames = {"elf", "kallsyms", "vdso"};

bool is_build_id(std::string_view id) {
  return id.size() > 2 && id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

BuildIdCache::BuildIdCache() {
  if (const char* chosen = std::getenv("PERF_BUILDID_DIR")) {
    root_ = chosen;
  } else if (const char* home = std::getenv("HOME")) {
    root_ = fmt::format("{}/.debug", home);
  }
}

bool BuildIdCache::is_trusted() const {
  struct stat status {};
  return ::stat(root_.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) == 0 &&
         (status.st_uid == ::geteuid() || status.st_uid == 0);
}

std::string BuildIdCache::link_of(std::string_view id) {
  return fmt::format(".build-id/{}/{}", id.substr(0, 2), id.substr(2));
}

std::optional<std::string> BuildIdCache::find(std::string_view id) const {
  if (!is_build_id(id) || !is_trusted()) return std::nullopt;
  for (const char* name : kCopyNames) {
    std::string path = fmt::format("{}/{}/{}", root_, link_of(id), name);
    if (::access(path.c_str(), R_OK) == 0) return path;
  }
  return std::nullopt;
}

std::vector<BuildIdCache::Entry> BuildIdCache::entries() const {
  std::vector<Entry> found;
  std::error_code error;
  for (const auto& item : fs::recursive_directory_iterator(root_ + "/.build-id", error)) {
    const std::string id = item.path().parent_path().filename() += item.path().filename();
    const std::string target = fs::read_symlink(item, error).parent_path();
    if (!target.starts_with("../../") || !find(id)) continue;
    found.push_back({id, target.substr(target[6] == '[' ? 6 : 5)});
  }
  std::ranges::sort(found, {}, &Entry::path);
  return found;
}

void BuildIdCache::add(const Entry& entry, const std::string& source) const {
  if (!is_build_id(entry.id) || find(entry.id)) return;
  // Under sudo, HOME may be another user's, who must not end up with a folder of root's.
  struct stat parent {};
  if (::stat(fs::path(root_).parent_path().c_str(), &parent) != 0 || parent.st_uid == ::geteuid() ||
      parent.st_uid == 0) {
    ::mkdir(root_.c_str(), 0700);
  }
  if (!is_trusted()) {
    throw base::Error({.message = fmt::format("the build-id cache '{}' is missing or is not this "
                                              "user's own",
                                              root_),
                       .hint = "name a private folder in PERF_BUILDID_DIR"});
  }
  const fs::path folder =
      (fs::path("/") / entry.path).lexically_normal().relative_path() / entry.id;
  const fs::path link = fs::path(root_) / link_of(entry.id);
  const char* name = kCopyNames[entry.path == kKernel ? 1 : entry.path == kVdso ? 2 : 0];
  try {
    fs::create_directories(root_ / folder);
    fs::create_directories(link.parent_path());
    const base::Fd file = base::open_file(source, O_RDONLY);
    const base::Mapping mapping = base::map_file(file.get(), source);
    // Files of /proc have no size.
    const std::string text = mapping.bytes().empty() ? base::read_all(file.get(), source) : "";
    base::replace_file(root_ / folder / name, text.empty() ? mapping.bytes() : text);
    fs::remove(link);
    fs::create_symlink("../.." / folder, link);
  } catch (const fs::filesystem_error& error) {
    throw base::system_error(error.code().value(),
                             fmt::format("cannot keep {} in {}", entry.path, root_));
  }
}

bool BuildIdCache::remove(std::string_view id) const {
  if (!find(id)) return false;
  const fs::path link = fs::path(root_) / link_of(id);
  const fs::path folder = fs::canonical(link);
  if (folder.filename() == id) fs::remove_all(folder);
  return fs::remove(link);
}

}  // namespace elf
