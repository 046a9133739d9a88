#include "probe/target/distribution.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace probe {

std::string series_of(const std::string& release) {
  return release.substr(0, release.find_first_not_of("0123456789", release.find('.') + 1));
}

Cures cures_for(const std::string& release, std::string_view os_release) {
  const auto is_like = [&](std::string_view name) {
    return std::ranges::any_of(base::lines(os_release), [&](std::string_view line) {
      return (line.starts_with("ID=") || line.starts_with("ID_LIKE=")) &&
             line.find(name) != std::string_view::npos;
    });
  };
  if (is_like("ubuntu")) {
    return {
        fmt::format("apt install linux-image-{}-dbgsym, from the ddebs archive", release),
        fmt::format("apt source linux-image-unsigned-{}, and name its folder with -s", release)};
  }
  if (is_like("debian")) {
    return {fmt::format("apt install linux-image-{}-dbg", release),
            fmt::format("apt install linux-source-{0} && tar -C /usr/src -xf "
                        "/usr/src/linux-source-{0}.tar.xz",
                        series_of(release))};
  }
  if (is_like("fedora") || is_like("rhel")) {
    const std::string both = fmt::format("dnf debuginfo-install kernel-{}", release);
    return {both, both};
  }
  if (is_like("suse")) {
    const std::string flavour = release.substr(release.rfind('-') + 1);
    return {fmt::format("zypper install kernel-{}-debuginfo", flavour),
            fmt::format("zypper install kernel-{}-debugsource", flavour)};
  }
  return {fmt::format("install the debug package of kernel {}", release),
          "unpack the kernel's source into /usr/src/linux"};
}

Cures cures_for(const std::string& release) {
  return cures_for(release, base::try_read_file("/etc/os-release").value_or(""));
}

}  // namespace probe
