// Shared libraries that few commands need, and that take a good part of a command's time to load.
#pragma once

/// The function `name`, as its header declares it, of `library`, which is loaded on first use.
/// Throws if the library is not installed.
#define IMPORTED(library, name)                                                   \
  [] {                                                                            \
    static const auto imported =                                                  \
        reinterpret_cast<decltype(&(name))>(base::import_symbol(library, #name)); \
    return imported;                                                              \
  }()

namespace base {

[[nodiscard]] bool has_library(const char* soname);
[[nodiscard]] void* import_symbol(const char* soname, const char* name);

}  // namespace base
