#pragma once
#include <functional>
#include <string>
#include <string_view>

// Files in the user's cache. Trouble with it is silent, and must never change a result.
namespace base {

struct CacheFile {
  std::string name;     // With an extension. Of the files that share that, the oldest are removed.
  std::string heading;  // Its format's version, and all else that its contents depend on.
};

/// Whether there is a folder that nobody else can write.
[[nodiscard]] bool has_cache();

/// Gives `take` the contents, if the file is ours and whole, and has this heading.
void read_cached(const CacheFile& file, const std::function<void(std::string_view)>& take);

void write_cached(const CacheFile& file, std::string_view contents);

}  // namespace base
