#include "trace/script/handlers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"

namespace trace::script {
namespace {

namespace fs = std::filesystem;

/// The build tree is laid out like an installation.
fs::path home() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/kprobe-tools";
}

/// Whoever can write the plug-in can run code as us. The owner of our own program already can.
void check_trust(const fs::path& path) {
  struct stat program {};
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || ::stat("/proc/self/exe", &program) != 0) return;
  const bool is_ours =
      status.st_uid == 0 || status.st_uid == ::geteuid() || status.st_uid == program.st_uid;
  if (is_ours && (status.st_mode & (S_IWOTH | S_IWGRP) & ~program.st_mode) == 0) return;
  throw base::Error({.message = fmt::format("another user can change {}", path.string()),
                     .hint = "give it the owner and the permissions of ktrace itself"});
}

std::string find_script(const std::string& path) {
  std::error_code ignored;
  for (const char* extension : {"", ".py", ".pl"}) {
    const fs::path bundled = home() / "examples" / (path + extension);
    if (!fs::exists(path, ignored) && fs::is_regular_file(bundled, ignored)) return bundled;
  }
  if (::access(path.c_str(), R_OK) == 0) return path;
  throw base::system_error(errno, "cannot open " + path,
                           "'ktrace script --list' shows the bundled scripts");
}

/// The language is empty if neither "LANGUAGE:FILE" nor the file's ending tells it.
std::pair<std::string, std::string> find_language_and_script(const std::string& typed) {
  const std::size_t colon = typed.find(':');
  const std::string prefix = colon == std::string::npos ? "" : typed.substr(0, colon);
  if (prefix == "python" || prefix == "py") return {"python", find_script(typed.substr(colon + 1))};
  if (prefix == "perl" || prefix == "pl") return {"perl", find_script(typed.substr(colon + 1))};
  const std::string found = find_script(typed);
  if (found.ends_with(".py")) return {"python", found};
  return {found.ends_with(".pl") ? "perl" : "", found};
}

}  // namespace

std::unique_ptr<model::Consumer> load_handlers(const std::string& path,
                                               std::vector<std::string> arguments,
                                               model::Session& session) {
  const auto [language, found] = find_language_and_script(path);
  if (language.empty()) {
    throw base::Error({.message = fmt::format("cannot tell the language of {}", path),
                       .hint = "end its name in .py or .pl, or write python:FILE or perl:FILE"});
  }

  const fs::path plug_in = home() / (language + ".so");
  if (!fs::exists(plug_in)) {
    throw base::Error({.message = fmt::format("this ktrace was built without {}", language),
                       .hint = language == "python"
                                   ? "build it with -DWITH_PYTHON=ON, or use --format json"
                                   : "build it with -DWITH_PERL=ON, or use --format json"});
  }
  check_trust(home());
  std::error_code ignored;
  for (const auto& part : fs::recursive_directory_iterator(home(), ignored))
    check_trust(part.path());
  // The interpreter's own extension modules look for its symbols in the global scope.
  void* library = ::dlopen(plug_in.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = library != nullptr ? ::dlsym(library, "ktrace_handlers") : nullptr;
  if (entry == nullptr) {
    throw base::Error(
        {.message = fmt::format("cannot load the {} plug-in: {}", language, ::dlerror()),
         .hint = language == "python" ? "it needs Python's library: apt install libpython3-dev"
                                      : "it needs Perl's library: apt install perl"});
  }
  // Scripts written for perf build their module path from this.
  ::setenv("PERF_EXEC_PATH", home().c_str(), 0);
  const HandlerScript script{found, std::move(arguments), home() / language};
  return std::unique_ptr<model::Consumer>(
      reinterpret_cast<decltype(&ktrace_handlers)>(entry)(script, session));
}

std::vector<BundledScript> bundled_scripts() {
  std::vector<BundledScript> scripts;
  for (const fs::directory_entry& entry : fs::directory_iterator(home() / "examples")) {
    if (!entry.is_regular_file()) continue;
    // The first line is "# SUMMARY".
    const std::string text = base::read_file(entry.path());
    scripts.push_back(
        {entry.path().stem(), std::string(base::trim(text.substr(1, text.find('\n'))))});
  }
  std::ranges::sort(scripts, {}, &BundledScript::name);
  return scripts;
}

std::vector<const format::Field*> handler_fields(const format::EventFormat& format) {
  std::vector<const format::Field*> fields;
  for (const auto* group : {&format.site_fields(), &format.fields()}) {
    for (const format::Field& field : *group) fields.push_back(&field);
  }
  return fields;
}

}  // namespace trace::script
