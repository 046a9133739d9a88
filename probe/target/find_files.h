#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

// From what users call a program, a library or a module to its file.
namespace probe {

/// The absolute path, free of symlinks, of a file, a program on the PATH, or a library such as
/// "libc". `root` is that of another mount namespace, or empty, and starts the result. Throws if
/// there is none.
[[nodiscard]] std::string find_binary(const std::string& name, const std::string& root);

struct ModuleFile {
  std::string path;  // Empty if it is built in.
};

/// Nothing if the kernel of this release has no such module.
[[nodiscard]] std::optional<ModuleFile> find_module(const std::string& name,
                                                    const std::string& release);

/// What a process has mapped of the files that one path has named.
struct MappedCopy {
  bool is_current = false;  // The one that it names now.
  std::string earlier;  // One that has since been replaced, by a link in /proc. It may be empty.
  std::string program;  // What the process runs.
};

/// `path` is as the process sees it. Nothing if its maps cannot be read.
[[nodiscard]] std::optional<MappedCopy> find_mapped_copy(pid_t process, std::string_view path);

/// The last part of a path from find_binary(), or of the one that its link in /proc stands for.
[[nodiscard]] std::string program_name(const std::string& path);

}  // namespace probe
