// buildid-list, buildid-cache and archive.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "elf/file.h"
#include "elf/notes.h"
#include "trace/record/archive.h"
#include "trace/record/rewrite.h"

namespace cli::ktrace {
namespace {

using elf::BuildIdCache;
using trace::data::BuildId;

std::vector<BuildId> build_ids_in(const std::string& recording) {
  trace::data::Reader reader(recording);
  std::vector<BuildId> entries = trace::record::read_build_ids(reader);
  std::ranges::for_each(reader.warnings(), warn);
  return entries;
}

void show(std::string_view id, std::string_view path) {
  fmt::print("{:<40} {}\n", id, base::printable(path));
}

std::string build_id_of(const elf::File& file) {
  std::string id = file.build_id();
  if (id.empty()) {
    throw base::Error(
        {.message = file.path() + " has no build-id", .hint = "link it with -Wl,--build-id"});
  }
  return id;
}

struct CacheFlags {
  std::vector<std::string> add;
  std::vector<std::string> remove;
  std::vector<std::string> purge;
  std::optional<std::string> missing;
  bool purge_all = false;
  bool list = false;
};

/// Looks at every file before anything is changed.
std::vector<BuildIdCache::Entry> entries_for(const std::vector<std::string>& lists) {
  std::vector<BuildIdCache::Entry> entries;
  for (const std::string& list : lists) {
    for (const std::string_view path : base::split(list, ',')) {
      entries.push_back(
          {build_id_of(elf::File(std::string(path))), std::filesystem::canonical(path)});
    }
  }
  return entries;
}

int manage_cache(const CacheFlags& flags) {
  if (flags.add.empty() && flags.remove.empty() && flags.purge.empty() && !flags.missing &&
      !flags.purge_all && !flags.list) {
    throw UsageError({.message = "buildid-cache needs something to do",
                      .hint = "see 'ktrace buildid-cache --help'"});
  }
  const BuildIdCache cache;
  const std::vector<BuildIdCache::Entry> added = entries_for(flags.add);
  const std::vector<BuildIdCache::Entry> removed = entries_for(flags.remove);
  for (const BuildIdCache::Entry& entry : removed) {
    if (!cache.remove(entry.id)) warn({.message = entry.path + " was not in the cache"});
  }
  for (const BuildIdCache::Entry& entry : cache.entries()) {
    const auto names_it = [&](const std::string& path) {
      return path == entry.path || std::filesystem::weakly_canonical(path) == entry.path;
    };
    if (flags.purge_all || std::ranges::any_of(flags.purge, names_it)) cache.remove(entry.id);
  }
  for (const BuildIdCache::Entry& entry : added) cache.add(entry, entry.path);
  for (const BuildId& file :
       flags.missing ? build_ids_in(*flags.missing) : std::vector<BuildId>()) {
    if (!cache.find(elf::to_hex(file.id))) show(elf::to_hex(file.id), file.path);
  }
  if (flags.list) {
    for (const BuildIdCache::Entry& entry : cache.entries()) show(entry.id, entry.path);
  }
  return 0;
}

int archive(const std::string& recording) {
  const BuildIdCache cache;
  std::vector<std::string> ids;
  for (const BuildId& file : build_ids_in(recording)) {
    if (trace::record::fetch_into(cache, file)) {
      ids.push_back(elf::to_hex(file.id));
    } else if (file.path != BuildIdCache::kVdso) {  // It is cached whenever a sample falls in it.
      warn({.message =
                fmt::format("{} is left out: this machine no longer has that build", file.path)});
    }
  }
  if (ids.empty()) {
    throw base::Error({.message = fmt::format("{} names no file that can be archived", recording),
                       .hint = "'ktrace inject -b' adds build-ids to a recording that has none"});
  }
  const std::string path = recording + ".tar.bz2";
  trace::record::write_archive(cache, ids, path);
  note(fmt::format("wrote {} to {}", base::counted(ids.size(), "file"), path));
  note(fmt::format("on the other machine: mkdir -p ~/.debug && tar xf {} -C ~/.debug", path));
  return 0;
}

}  // namespace

Command buildid_list_command() {
  struct Flags {
    std::string input = "perf.data";
    bool kernel = false;
  };
  const auto flags = std::make_shared<Flags>();
  return {.name = "buildid-list",
          .summary = "List the build-ids of the files that a recording maps.",
          .examples = "  ktrace buildid-list -i perf.data",
          .options = {{"-i,--input", "FILE", "A recording (default: perf.data) or an ELF file",
                       &flags->input},
                      {"-k,--kernel", "", "Show the running kernel's instead", &flags->kernel}},
          .run = [flags] {
            if (flags->kernel) {
              const std::string id = elf::running_kernel_build_id();
              if (id.empty()) throw base::Error({.message = "/sys/kernel/notes has no build-id"});
              fmt::print("{}\n", id);
            } else if (const auto file = std::filesystem::is_regular_file(flags->input)
                                             ? elf::File::try_open(flags->input)
                                             : nullptr) {
              fmt::print("{}\n", build_id_of(*file));
            } else {
              for (const BuildId& entry : build_ids_in(flags->input)) {
                show(elf::to_hex(entry.id), entry.path);
              }
            }
            return 0;
          }};
}

Command buildid_cache_command() {
  const auto flags = std::make_shared<CacheFlags>();
  return {
      .name = "buildid-cache",
      .summary = "Manage the copies of programs in ~/.debug.",
      .examples =
          "  ktrace buildid-cache -a ./app\n"
          "  ktrace buildid-cache -M perf.data",
      .options = {{"-a,--add", "FILES", "Keep a copy of these", &flags->add},
                  {"-r,--remove", "FILES", "Remove the copies of these builds", &flags->remove},
                  {"-p,--purge", "PATH", "Remove the copies of all builds of it", &flags->purge},
                  {"-P,--purge-all", "", "Remove all copies", &flags->purge_all},
                  {"-M,--missing", "FILE", "List what a recording maps and the cache lacks",
                   &flags->missing},
                  {"-l,--list", "", "List the copies", &flags->list}},
      .run = [flags] { return manage_cache(*flags); }};
}

Command archive_command() {
  const auto words = std::make_shared<std::vector<std::string>>();
  return {.name = "archive",
          .summary = "Pack the files that another machine needs for a recording's symbols.",
          .examples = "  ktrace archive perf.data",
          .operands = {"[RECORDING]", words.get()},
          .run = [words] {
            if (words->size() > 1) throw UsageError({.message = "archive takes one recording"});
            return archive(words->empty() ? "perf.data" : words->front());
          }};
}

}  // namespace cli::ktrace
