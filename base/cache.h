#pragma once
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Files in the user's cache. Trouble with it is silent, and must never change a result.
namespace base {

struct CacheFile {
  std::string name;     // With an extension. Of the files that share that, the oldest are removed.
  std::string heading;  // Its format's version, and all else that its contents depend on.
};

/// Whether there is a folder that nobody else can write.
[[nodiscard]] bool has_cache();

/// Gives `take` one part of the file, if the file is ours and has this heading, and the part is
/// whole. Each part has a checksum of its own, so the others are not read.
void read_cached(const CacheFile& file, std::size_t part,
                 const std::function<void(std::string_view)>& take);

void write_cached(const CacheFile& file, const std::vector<std::string>& parts);

}  // namespace base
