#pragma once
#include <string>
#include <string_view>

namespace probe {

/// How to get what belongs to a kernel, in the words of one distribution.
struct Cures {
  std::string debuginfo;
  std::string source;
};

/// For the kernel `release`, on the system that has this /etc/os-release.
[[nodiscard]] Cures cures_for(const std::string& release, std::string_view os_release);
/// The same on this machine.
[[nodiscard]] Cures cures_for(const std::string& release);

/// "6.1" for "6.1.0-18-amd64".
[[nodiscard]] std::string series_of(const std::string& release);

}  // namespace probe
