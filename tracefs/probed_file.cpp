#include "tracefs/probed_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "elf/file.h"

namespace tracefs {

std::string probed_path(const Definition& uprobe) {
  return uprobe.place.substr(0, uprobe.place.rfind(':'));
}

std::optional<FileIdentity> identify_file(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  const std::shared_ptr<elf::File> file = elf::File::try_open(path);
  FileIdentity identity{status.st_ino, file ? file->build_id() : ""};
  if (identity.build.empty()) {
    identity.build =
        fmt::format("{}@{}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  return identity;
}

std::optional<FileChange> find_change(const Definition& uprobe, const FileIdentity& noted) {
  const std::string path = probed_path(uprobe);
  const std::optional<FileIdentity> now = identify_file(path);
  if (now == noted) return std::nullopt;
  // A path through a process ends with it, though the file may live on.
  if (!now && path.starts_with("/proc/")) return std::nullopt;
  const std::string event = uprobe.event.text();
  const std::string cure = fmt::format("remove it with 'kprobe del {}', and add it again", event);
  if (now && now->inode == noted.inode) {
    return FileChange{
        FileChange::Kind::overwritten,
        {.message = fmt::format("{} was added to another build of {}, and may now lie within an "
                                "instruction",
                                event, path),
         .hint = cure}};
  }
  return FileChange{
      FileChange::Kind::replaced,
      {.message = fmt::format("{} was replaced or removed after {} was added, which fires only in "
                              "processes that run the old file",
                              path, event),
       .hint = cure}};
}

}  // namespace tracefs
