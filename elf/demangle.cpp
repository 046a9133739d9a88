#include "elf/demangle.h"

#include <cstdlib>
#include <memory>

#define HAVE_DECL_BASENAME 1  // Or libiberty declares its own, which clashes with glibc's.
#include <libiberty/demangle.h>

namespace elf {

std::string demangle(std::string_view symbol, Parameters parameters) {
  std::string name(symbol);
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
  const int options = parameters == Parameters::show ? DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP : 0;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      cplus_demangle(name.c_str(), options | DMGL_AUTO), &std::free);
  return plain ? plain.get() : name;
}

}  // namespace elf
