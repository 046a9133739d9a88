#pragma once
#include <functional>
#include <optional>
#include <string>
#include <string_view>

// Downloads from the servers that DEBUGINFOD_URLS names, into debuginfod's own cache. The results
// are paths there.
namespace elf {

/// Is told how a download is going, and "" at its end.
using Progress = std::function<void(std::string_view)>;

[[nodiscard]] std::optional<std::string> download_debug_file(const std::string& build_id,
                                                             const Progress& progress);
[[nodiscard]] std::optional<std::string> download_source(const std::string& build_id,
                                                         const std::string& absolute_path,
                                                         const Progress& progress);

}  // namespace elf
