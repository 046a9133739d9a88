#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "base/file.h"

namespace elf {
namespace {

/// The client library brings curl and TLS with it, which take longer to load than a spec takes to
/// resolve. So it is loaded only when there is something to download.
void* library() {
  static void* const handle = ::dlopen("libdebuginfod.so.1", RTLD_NOW);
  return handle;
}

#define IMPORTED(name) reinterpret_cast<decltype(&(name))>(::dlsym(library(), #name))

int report(debuginfod_client* client, long done, long total) {
  constexpr long kMegabyte = 1L << 20;
  const auto& progress = *static_cast<const Progress*>(IMPORTED(debuginfod_get_user_data)(client));
  progress(fmt::format("downloading from debuginfod: {}{} MB", done / kMegabyte,
                       total > 0 ? fmt::format(" of {}", total / kMegabyte) : ""));
  return 0;
}

template <typename Request>
std::optional<std::string> download(const std::string& build_id, Progress progress,
                                    const Request& request) {
  const char* servers = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  if (build_id.empty() || servers == nullptr || *servers == '\0' || library() == nullptr) {
    return std::nullopt;
  }
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(
      IMPORTED(debuginfod_begin)(), IMPORTED(debuginfod_end));
  if (!client) return std::nullopt;
  IMPORTED(debuginfod_set_user_data)(client.get(), &progress);
  IMPORTED(debuginfod_set_progressfn)(client.get(), report);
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
    return IMPORTED(debuginfod_find_debuginfo)(client, id, 0, path);
  });
}

std::optional<std::string> download_source(const std::string& build_id,
                                           const std::string& absolute_path,
                                           const Progress& progress) {
  return download(build_id, progress, [&](auto* client, const auto* id, char** path) {
    return IMPORTED(debuginfod_find_source)(client, id, 0, absolute_path.c_str(), path);
  });
}

}  // namespace elf
