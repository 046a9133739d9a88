#include "tracefs/probes/holders.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "tracefs/probes/listing.h"

namespace tracefs {
namespace {

namespace fs = std::filesystem;

/// Without exceptions, since processes end while they are looked at.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator each(folder, error); !error && each != fs::directory_iterator();
       each.increment(error)) {
    paths.push_back(each->path());
  }
  return paths;
}

}  // namespace

Holders::Holders(const Tracefs& tracefs) : instances_{tracefs.path("")} {
  for (const fs::path& instance : entries_of(tracefs.path("instances")))
    instances_.push_back(instance.string() + '/');
  for (const fs::path& process : entries_of("/proc")) {
    const auto id = base::parse_integer<pid_t>(process.filename().native());
    const auto is_perf_event = [](const fs::path& descriptor) {
      std::error_code ignored;
      return fs::read_symlink(descriptor, ignored) == "anon_inode:[perf_event]";
    };
    if (!id || *id == ::getpid() || std::ranges::none_of(entries_of(process / "fd"), is_perf_event))
      continue;
    std::string words = base::try_read_file(process / "cmdline").value_or("");
    std::ranges::replace(words, '\0', ' ');
    processes_.push_back({fmt::format("process {} ({:.80})", *id, base::trim(words)), words});
  }
}

std::vector<std::string> Holders::of(const EventName& event) const {
  std::vector<std::string> found;
  for (const std::string& instance : instances_) {
    const std::string path =
        fmt::format("{}events/{}/{}/enable", instance, event.group, event.name);
    // A star marks an event that a trigger keeps on.
    if (base::try_read_file(path).value_or("").find_first_of("1*") != std::string::npos)
      found.push_back(path);
  }
  for (const Process& process : processes_) {
    std::string line = process.command_line.substr(0, process.command_line.find(" -- "));
    std::ranges::replace_if(
        line, [](char c) { return c == ',' || c == '=' || c == '{' || c == '}'; }, ' ');
    const auto names_it = [&](std::string_view word) {
      if (word.starts_with("-e")) word.remove_prefix(2);
      return word.find(':') != std::string_view::npos && EventPattern(word).matches(event);
    };
    if (std::ranges::any_of(base::words(line), names_it)) found.push_back(process.title);
  }
  return found;
}

std::vector<std::string> Holders::suspects() const {
  std::vector<std::string> titles;
  titles.reserve(processes_.size());
  for (const Process& process : processes_) titles.push_back(process.title);
  return titles;
}

}  // namespace tracefs
