#include "trace/model/cgroups.h"

#include <dirent.h>
#include <sys/stat.h>

#include <memory>

#include "base/file.h"
#include "base/text.h"

namespace trace::model {

Cgroups::Cgroups() {
  const std::string mounts = base::try_read_file("/proc/self/mounts").value_or("");
  for (const std::string_view line : base::lines(mounts)) {
    const std::vector<std::string_view> words = base::words(line);
    if (root_.empty() && words.size() > 2 && words[2] == "cgroup2") root_ = words[1];
  }
  learn("");
}

void Cgroups::require(const base::Span& where) const {
  if (!root_.empty()) return;
  throw base::Error({.message = "cgroups have no names while cgroup2 is not mounted",
                     .span = where,
                     .hint = "as root: mount -t cgroup2 cgroup2 /sys/fs/cgroup"});
}

/// A cgroup's id is the inode number of its folder. Folders may vanish meanwhile.
void Cgroups::learn(const std::string& path) {
  const auto close = [](DIR* opened) { ::closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> folder(::opendir((root_ + path).c_str()), close);
  struct stat status {};
  if (!folder || ::fstat(::dirfd(folder.get()), &status) != 0) return;
  paths_.try_emplace(status.st_ino, path.empty() ? "/" : path);
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (entry->d_type == DT_DIR && name != "." && name != "..") learn(path + '/' + entry->d_name);
  }
}

const std::string& Cgroups::path_of(std::uint64_t id) {
  if (!paths_.contains(id)) learn("");
  return paths_[id];
}

}  // namespace trace::model
