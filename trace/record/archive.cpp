#include "trace/record/archive.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/output_file.h"
#include "elf/notes.h"
#include "trace/record/mapped_files.h"
#include "trace/record/synthesize.h"

namespace trace::record {

bool fetch_into(const elf::BuildIdCache& cache, const data::BuildId& file) {
  const bool is_kernel = file.path == elf::BuildIdCache::kKernel;
  if (!is_kernel) {
    keep_copy(cache, file, file.path);
  } else if (elf::to_hex(file.id) == elf::running_kernel_build_id() &&
             !KernelMaps().all().empty()) {
    keep_copy(cache, file, "/proc/kallsyms");
  }
  return cache.find(elf::to_hex(file.id)).has_value();
}

void write_archive(const elf::BuildIdCache& cache, const std::vector<std::string>& ids,
                   const std::string& path) {
  namespace fs = std::filesystem;
  std::vector<std::string> command = {
      "tar", "--create", "--bzip2", "--file=-", "--directory=" + cache.root(), "--"};
  for (const std::string& id : ids) {
    const std::string link = elf::BuildIdCache::link_of(id);
    command.push_back(link);
    command.push_back(fs::relative(fs::path(cache.root()) / link, cache.root()));
  }
  std::vector<char*> words(command.size() + 1);
  for (std::size_t index = 0; index < command.size(); ++index) words[index] = command[index].data();

  base::OutputFile output(path);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.fd(), STDOUT_FILENO);
  pid_t tar = 0;
  const int code = ::posix_spawnp(&tar, "tar", &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  constexpr const char* kHint = "an archive needs tar and bzip2, and room on the disk";
  if (code != 0) throw base::system_error(code, "cannot run tar", kHint);
  int status = 0;
  if (::waitpid(tar, &status, 0) < 0 || status != 0) {
    throw base::Error({.message = fmt::format("tar could not write {}", path), .hint = kHint});
  }
  output.publish(false);
}

}  // namespace trace::record
