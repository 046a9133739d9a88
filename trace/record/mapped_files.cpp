#include "trace/record/mapped_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "elf/file.h"
#include "elf/locate.h"
#include "elf/notes.h"
#include "trace/data/sideband.h"
#include "trace/record/synthesize.h"

namespace trace::record {
namespace {

using elf::BuildIdCache;
using elf::from_hex;

std::string path_of(const base::Fd& fd) {
  return fmt::format("/proc/self/fd/{}", fd.get());
}

/// The traced choose these paths, so nothing but a regular file is really opened. Overlays keep
/// only the low half of an inode's number; 0 stands for any.
base::Fd hold_regular(const std::string& path, std::uint32_t inode = 0) {
  base::Fd fd(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  const bool fits = fd && ::fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                    (inode == 0 || inode == static_cast<std::uint32_t>(status.st_ino));
  return fits ? std::move(fd) : base::Fd();
}

std::string build_id_of(const base::Fd& fd) {
  const std::shared_ptr<elf::File> file = fd ? elf::File::try_open(path_of(fd)) : nullptr;
  return file ? from_hex(file->build_id()) : "";
}

}  // namespace

void keep_copy(const BuildIdCache& cache, const data::BuildId& file, const std::string& source) {
  const BuildIdCache::Entry entry{elf::to_hex(file.id), file.path};
  if (entry.id.empty() || cache.find(entry.id)) return;
  const base::Fd fd = hold_regular(source);
  if (file.path == BuildIdCache::kKernel || build_id_of(fd) == file.id) {
    cache.add(entry, path_of(fd));
  }
}

const data::BuildId* MappedFiles::add(std::string_view record) {
  data::Block block;
  block.bytes = record;
  block.name = "a map";
  const data::Record view = data::Record::at(block, block.bytes.data());
  const data::MmapRecord map = data::decode_mmap(view);
  if (!map.executable || map.length == 0) return nullptr;
  const auto inode = static_cast<std::uint32_t>(map.inode);  // 0 if the record has none.
  const std::string path(map.path.starts_with(BuildIdCache::kKernel) ? BuildIdCache::kKernel
                                                                     : map.path);
  const auto [place, is_new] = files_.try_emplace({path, inode});
  File& file = place->second;
  if (file.ranges.size() < kMaxRanges) {
    file.ranges.emplace_back(map.start >> kRegionBits, (map.start + map.length - 1) >> kRegionBits);
  }
  if (!is_new) return nullptr;
  file.build_id = {.path = path, .pid = map.pid, .cpu_mode = view.cpu_mode()};
  identify(file, inode);
  file.build_id.pid = -1;  // Here a pid would name a virtual machine.
  return file.build_id.id.empty() ? nullptr : &file.build_id;
}

void MappedFiles::identify(File& file, std::uint32_t inode) {
  data::BuildId& entry = file.build_id;
  file.source = entry.path;
  if (entry.path == BuildIdCache::kKernel) {
    file.source = "/proc/kallsyms";
    entry.id = from_hex(elf::running_kernel_build_id());
  } else if (entry.cpu_mode == PERF_RECORD_MISC_KERNEL) {
    entry.id = from_hex(elf::loaded_module_build_id(module_name(entry.path)));
  } else if (entry.path == BuildIdCache::kVdso) {
    if (!vdso_) vdso_ = elf::copy_own_vdso();
    file.source = path_of(vdso_);
    entry.id = build_id_of(vdso_);
  } else if (entry.path.starts_with('/')) {
    base::Fd fd = hold_regular(entry.path, inode);
    if (!fd) {
      file.source = fmt::format("/proc/{}/root{}", entry.pid, entry.path);
      fd = hold_regular(file.source, inode);
    }
    entry.id = build_id_of(fd);
  }
}

void MappedFiles::remember(std::uint64_t region) {
  if (regions_.size() < kMaxRegions) regions_.insert(region);
}

void MappedFiles::keep_in(const BuildIdCache& cache) const {
  std::vector<std::uint64_t> regions(regions_.begin(), regions_.end());
  std::ranges::sort(regions);
  const auto was_hit = [&](const std::pair<std::uint64_t, std::uint64_t>& range) {
    const auto next = std::ranges::lower_bound(regions, range.first);
    return next != regions.end() && *next <= range.second;
  };
  for (const auto& [key, file] : files_) {
    // Fields of events hold kernel addresses too, so the kernel is always wanted.
    if (file.build_id.path == BuildIdCache::kKernel || regions.size() == kMaxRegions ||
        file.ranges.size() == kMaxRanges || std::ranges::any_of(file.ranges, was_hit)) {
      keep_copy(cache, file.build_id, file.source);
    }
  }
}

}  // namespace trace::record
