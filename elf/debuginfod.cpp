#include "elf/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "base/file.h"
#include "base/library.h"

namespace elf {
namespace {

constexpr const char* kClient = "libdebuginfod.so.1";  // It brings curl and TLS with it.

int report(debuginfod_client* client, long done, long total) {
  constexpr long kMegabyte = 1L << 20;
  const auto& progress =
      *static_cast<const Progress*>(IMPORTED(kClient, debuginfod_get_user_data)(client));
  progress(fmt::format("downloading from debuginfod: {}{} MB", done / kMegabyte,
                       total > 0 ? fmt::format(" of {}", total / kMegabyte) : ""));
  return 0;
}

template <typename Request>
std::optional<std::string> download(const std::string& build_id, Progress progress,
                                    const Request& request) {
  const char* servers = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  if (build_id.empty() || servers == nullptr || *servers == '\0' || !base::has_library(kClient)) {
    return std::nullopt;
  }
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(
      IMPORTED(kClient, debuginfod_begin)(), IMPORTED(kClient, debuginfod_end));
  if (!client) return std::nullopt;
  IMPORTED(kClient, debuginfod_set_user_data)(client.get(), &progress);
  IMPORTED(kClient, debuginfod_set_progressfn)(client.get(), report);
  char* path = nullptr;
  const base::Fd file(
      request(client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), &path));
  const std::unique_ptr<char, decltype(&std::free)> owner(path, &std::free);
  progress("");
  return file ? std::optional<std::string>(path) : std::nullopt;
}

}  // namespace

std::optional<std::string> download_debug_file(const std::string& build_id,
                                               const Progress& progress) {
  return download(build_id, progress, [](auto* client, const auto* id, char** path) {
    return IMPORTED(kClient, debuginfod_find_debuginfo)(client, id, 0, path);
  });
}

std::optional<std::string> download_source(const std::string& build_id,
                                           const std::string& absolute_path,
                                           const Progress& progress) {
  return download(build_id, progress, [&](auto* client, const auto* id, char** path) {
    return IMPORTED(kClient, debuginfod_find_source)(client, id, 0, absolute_path.c_str(), path);
  });
}

}  // namespace elf
