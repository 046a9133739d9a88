#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/file.h"
#include "elf/build_id_cache.h"
#include "trace/data/metadata.h"

namespace trace::record {

/// Copies `source` into the cache as `file`, unless it is another build or the cache has it.
void keep_copy(const elf::BuildIdCache& cache, const data::BuildId& file,
               const std::string& source);

/// Learns the build-id of each file that a recording maps, and which of them samples fell in.
class MappedFiles {
 public:
  /// Takes an MMAP or MMAP2 record. Returns the file's build-id the first time that it appears, if
  /// it has one and is still the file that was mapped.
  const data::BuildId* add(std::string_view record);

  /// Notes an address of a sample or of its stack. Processes are not told apart: at worst a file is
  /// kept that was not needed.
  void hit(std::uint64_t address) {
    const std::uint64_t region = address >> kRegionBits;
    if (std::exchange(recent_[region % recent_.size()], region) != region) remember(region);
  }

  /// Copies the kernel's symbols and the files that were hit.
  void keep_in(const elf::BuildIdCache& cache) const;

 private:
  static constexpr int kRegionBits = 16;
  /// Past these, everything counts as hit, so that memory stays bounded.
  static constexpr std::size_t kMaxRegions = 1 << 20;
  static constexpr std::size_t kMaxRanges = 4096;

  struct File {
    data::BuildId build_id;
    std::string source;  // Where it can be read, which for a container's file is under /proc.
    std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;  // First and last region.
  };

  void remember(std::uint64_t region);
  void identify(File& file, std::uint32_t inode);

  std::map<std::pair<std::string, std::uint32_t>, File> files_;  // By path and inode.
  std::unordered_set<std::uint64_t> regions_;
  std::array<std::uint64_t, 256> recent_{};
  base::Fd vdso_;
};

}  // namespace trace::record
