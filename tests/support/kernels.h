#pragma once
#include <string>
#include <string_view>
#include <vector>

// The Debian kernels that `scripts/kernels fetch` unpacks, for tests that read them without
// booting them. A function that is asked for a kernel that is not there throws.
namespace tests {

/// "6.1", "6.12".
[[nodiscard]] std::vector<std::string> kernel_series();

/// What `uname -r` prints under that kernel.
[[nodiscard]] std::string kernel_release(std::string_view series);

/// A folder laid out like /, with boot/, lib/modules/, usr/lib/debug/ and usr/src/.
[[nodiscard]] std::string kernel_root(std::string_view series);

/// The image with debuginfo.
[[nodiscard]] std::string vmlinux(std::string_view series);

/// The top of the source tree.
[[nodiscard]] std::string kernel_source(std::string_view series);

}  // namespace tests
