#pragma once
#include <string>
#include <string_view>

// The programs that the build makes of tests/fixtures/, and the files beside their sources.
namespace tests {

[[nodiscard]] std::string fixture(std::string_view name);
[[nodiscard]] std::string fixture_source(std::string_view name);

/// The kprobe or ktrace of this build.
[[nodiscard]] std::string built_tool(std::string_view name);

}  // namespace tests
