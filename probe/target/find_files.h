#pragma once
#include <optional>
#include <string>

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

}  // namespace probe
