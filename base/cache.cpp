#include "base/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/file.h"

namespace base {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxFolderBytes = 128 << 20;

/// Whether nobody else can have written it. Under sudo, HOME may be another user's.
bool is_ours(const struct stat& status) {
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Makes the folder if its parent is ours. Empty if there is none to trust.
fs::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  fs::path folder;
  if (cache != nullptr && cache[0] == '/') {
    folder = cache;
  } else if (home != nullptr && home[0] == '/') {
    folder = fs::path(home) / ".cache";
  } else {
    return {};
  }
  folder /= "kprobe-tools";
  struct stat status {};
  for (const fs::path& level : {folder.parent_path(), folder}) {
    const bool may_make = ::stat(level.parent_path().c_str(), &status) == 0 &&
                          (status.st_uid == ::geteuid() || (status.st_mode & S_ISVTX) != 0);
    if (may_make) ::mkdir(level.c_str(), 0700);
  }
  const bool is_usable = ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  return is_usable && is_ours(status) ? folder : fs::path();
}

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Removes the oldest files of the same kind as `newest` until the rest fit.
void prune(const fs::path& newest) {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(newest.parent_path())) {
    if (entry.path().extension() == newest.extension())
      files.emplace_back(entry.last_write_time(), entry);
  }
  std::ranges::sort(files, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, path] : files) {
    total += fs::file_size(path);
    if (total > kMaxFolderBytes) fs::remove(path);
  }
}

}  // namespace

bool has_cache() {
  return !cache_folder().empty();
}

void read_cached(const CacheFile& file, const std::function<void(std::string_view)>& take) try {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  const fs::path path = folder / file.name;
  const Fd fd(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !is_ours(status)) return;
  const Mapping mapping = map_file(fd.get(), path.native());
  ByteReader in(mapping.bytes(), path.native());
  if (in.bytes(file.heading.size()) != file.heading) return;
  const auto expected = in.read<std::uint32_t>();
  if (checksum(in.rest()) == expected) take(in.rest());
} catch (const Error&) {
  // It is cut short, and will be made anew.
}

void write_cached(const CacheFile& file, std::string_view contents) try {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  const std::uint32_t sum = checksum(contents);
  std::string bytes = file.heading;
  bytes.append(reinterpret_cast<const char*>(&sum), sizeof sum).append(contents);
  replace_file(folder / file.name, bytes);
  prune(folder / file.name);
} catch (const std::exception&) {
  // The next run does the work again.
}

}  // namespace base
