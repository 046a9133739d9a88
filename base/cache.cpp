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

/// A file is its heading, the number of its parts, one of these for each, and the parts.
struct PartEntry {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
};

/// The part's number counts too, so that an entry of zeros does not pass for an empty part.
std::uint64_t checksum(std::size_t part, std::string_view bytes) {
  return crc32_z(part + 1, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Removes the oldest files of the same kind as `newest` until the rest fit, or it alone is left.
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
    if (total > kMaxFolderBytes && path != newest) fs::remove(path);
  }
}

}  // namespace

bool has_cache() {
  return !cache_folder().empty();
}

void read_cached(const CacheFile& file, std::size_t part,
                 const std::function<void(std::string_view)>& take) try {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  const fs::path path = folder / file.name;
  const Fd fd(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !is_ours(status)) return;
  const Mapping mapping = map_file(fd.get(), path.native());
  ByteReader in(mapping.bytes(), path.native());
  if (in.bytes(file.heading.size()) != file.heading) return;
  if (part >= in.read<std::uint64_t>()) return;
  in.bytes(part * sizeof(PartEntry));
  const PartEntry entry{in.read<std::uint64_t>(), in.read<std::uint64_t>(),
                        in.read<std::uint64_t>()};
  ByteReader whole(mapping.bytes(), path.native());
  whole.bytes(entry.offset);
  const std::string_view bytes = whole.bytes(entry.size);
  if (checksum(part, bytes) == entry.checksum) take(bytes);
} catch (const Error&) {
  // It is cut short, and will be made anew.
}

void write_cached(const CacheFile& file, const std::vector<std::string>& parts) try {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  std::string bytes = file.heading;
  const auto append = [&](const auto& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  append(std::uint64_t{parts.size()});
  std::uint64_t offset = bytes.size() + parts.size() * sizeof(PartEntry);
  for (std::size_t part = 0; part < parts.size(); ++part) {
    append(PartEntry{offset, parts[part].size(), checksum(part, parts[part])});
    offset += parts[part].size();
  }
  bytes.reserve(offset);
  for (const std::string& part : parts) bytes += part;
  replace_file(folder / file.name, bytes);
  prune(folder / file.name);
} catch (const std::exception&) {
  // The next run does the work again.
}

}  // namespace base
