#include "base/library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>

namespace base {

bool has_library(const char* soname) {
  return ::dlopen(soname, RTLD_NOW) != nullptr;
}

void* import_symbol(const char* soname, const char* name) {
  void* library = ::dlopen(soname, RTLD_NOW);
  void* symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    // No base::Error, which callers take for a fault of one input and go on without.
    throw std::runtime_error(
        fmt::format("cannot load {}; install the package that has {}", ::dlerror(), soname));
  }
  return symbol;
}

}  // namespace base
