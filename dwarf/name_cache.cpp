#include "dwarf/name_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/file.h"

namespace dwarf {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kWorthCaching = 8 << 20;  // Bytes of .debug_info.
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

/// What a cache file starts with. The version must rise whenever the scanner finds something else.
/// Tools such as dwz rewrite the debuginfo and keep the build-id.
std::string heading(const elf::File& file, NameKind kind) {
  return fmt::format("kprobe-names 3 {} {} {} {} {}\n", file.build_id(), static_cast<int>(kind),
                     debug_section(file, "info").size(), debug_section(file, "abbrev").size(),
                     debug_section(file, "str").size());
}

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

template <typename Array>
void put(std::string& out, const Array& array) {
  const std::uint64_t count = array.size();
  out.append(reinterpret_cast<const char*>(&count), sizeof count);
  out.append(reinterpret_cast<const char*>(array.data()), count * sizeof(array[0]));
}

template <typename Array>
void take(base::ByteReader& in, Array& array) {
  const auto count = in.read<std::uint64_t>();
  if (count > in.rest().size()) in.fail("an array is too long");
  const std::string_view bytes = in.bytes(count * sizeof(array[0]));
  array.resize(count);
  bytes.copy(reinterpret_cast<char*>(array.data()), bytes.size());
}

std::optional<NameList> load(const fs::path& path, const std::string& start) try {
  const base::Fd fd(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !is_ours(status)) return std::nullopt;
  const base::Mapping mapping = base::map_file(fd.get(), path.native());
  base::ByteReader in(mapping.bytes(), path.native());
  if (in.bytes(start.size()) != start) return std::nullopt;
  const auto expected = in.read<std::uint32_t>();
  if (checksum(in.rest()) != expected) return std::nullopt;
  return decode(in.rest());
} catch (const base::Error&) {
  return std::nullopt;
}

/// Removes the oldest lists until the rest fit.
void prune(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".names") files.emplace_back(entry.last_write_time(), entry);
  }
  std::ranges::sort(files, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, path] : files) {
    total += fs::file_size(path);
    if (total > kMaxFolderBytes) fs::remove(path);
  }
}

void store(const fs::path& path, std::string start, const NameList& list) try {
  const std::string body = encode(list);
  const std::uint32_t sum = checksum(body);
  start.append(reinterpret_cast<const char*>(&sum), sizeof sum).append(body);
  base::replace_file(path, start);
  prune(path.parent_path());
} catch (const std::exception&) {
  // The next run scans again.
}

}  // namespace

std::string encode(const NameList& list) {
  std::string bytes;
  put(bytes, list.entries);
  put(bytes, list.inline_names);
  put(bytes, list.other_units);
  put(bytes, list.only);
  return bytes;
}

NameList decode(std::string_view bytes) {
  base::ByteReader in(bytes, "the cache");
  NameList list;
  take(in, list.entries);
  take(in, list.inline_names);
  take(in, list.other_units);
  take(in, list.only);
  return list;
}

NameList scan_with_cache(const elf::File& file, NameKind kind, std::string_view only) {
  const bool is_wanted =
      debug_section(file, "info").size() >= kWorthCaching && !file.build_id().empty();
  const fs::path folder = is_wanted ? cache_folder() : fs::path();
  if (folder.empty()) return scan(file, kind, only);
  const fs::path path =
      folder / fmt::format("{}-{}.names", file.build_id(), static_cast<int>(kind));
  const std::string start = heading(file, kind);
  std::optional<NameList> cached = load(path, start);
  if (cached && cached->covers(only)) return std::move(*cached);
  // Whoever asks about a second name will ask about more.
  NameList list = scan(file, kind, cached ? std::string_view() : only);
  store(path, start, list);
  return list;
}

}  // namespace dwarf
