#include "tests/support/kernels.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace tests {

std::vector<std::string> kernel_series() {
  const std::vector<std::string_view> series = base::words(KERNEL_SERIES);
  return {series.begin(), series.end()};
}

std::string kernel_root(std::string_view series) {
  std::string root = fmt::format("{}/{}", KERNEL_CACHE, series);
  if (::access(root.c_str(), F_OK) != 0) {
    throw base::Error(
        {.message = fmt::format("Linux {} is not unpacked: run scripts/kernels fetch", series)});
  }
  return root;
}

std::string kernel_release(std::string_view series) {
  return std::string(base::trim(base::read_file(kernel_root(series) + "/release")));
}

std::string vmlinux(std::string_view series) {
  return kernel_root(series) + "/vmlinux";
}

std::string kernel_source(std::string_view series) {
  return kernel_root(series) + "/source";
}

}  // namespace tests
