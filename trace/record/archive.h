#pragma once
#include <string>
#include <vector>

#include "elf/build_id_cache.h"
#include "trace/data/metadata.h"

// Lets another machine resolve a recording's symbols.
namespace trace::record {

/// Makes sure that the cache has this file, taking it from this machine if the build is the same.
/// False if it cannot be had.
bool fetch_into(const elf::BuildIdCache& cache, const data::BuildId& file);

/// Writes a .tar.bz2 of these entries of the cache, to be unpacked into another cache.
void write_archive(const elf::BuildIdCache& cache, const std::vector<std::string>& ids,
                   const std::string& path);

}  // namespace trace::record
