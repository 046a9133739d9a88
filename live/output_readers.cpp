#include "live/output_readers.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "trace/record/system.h"

namespace live {
namespace {

namespace fs = std::filesystem;

// A channel is named as /proc names its writing end: "pipe:[1234]" or "/dev/pts/3".
bool is_terminal(std::string_view channel) {
  return channel.starts_with("/dev/pts/") && !channel.ends_with("ptmx");
}

bool is_pipe(std::string_view channel) {
  return channel.starts_with("pipe:");
}

struct Ends {
  std::multimap<std::string, pid_t> readers;
  std::multimap<pid_t, std::string> outputs;
};

std::string terminal_behind(pid_t process, const std::string& fd) {
  constexpr std::string_view kLabel = "tty-index:";
  const std::string info =
      base::try_read_file(fmt::format("/proc/{}/fdinfo/{}", process, fd)).value_or("");
  for (const std::string_view line : base::lines(info)) {
    if (line.starts_with(kLabel))
      return fmt::format("/dev/pts/{}", base::trim(line.substr(kLabel.size())));
  }
  return {};
}

void add_ends(pid_t process, Ends& ends) {
  std::error_code error;
  for (fs::directory_iterator entry(fmt::format("/proc/{}/fd", process), error), end; entry != end;
       entry.increment(error)) {
    const std::string fd = entry->path().filename();
    const std::string target = fs::read_symlink(*entry, error);
    struct stat link {};  // Its permissions tell how the file was opened.
    if (target.ends_with("/ptmx")) {
      ends.readers.emplace(terminal_behind(process, fd), process);
    } else if (is_terminal(target) || (is_pipe(target) && fd == "1")) {
      ends.outputs.emplace(process, target);
    } else if (is_pipe(target) && ::lstat(entry->path().c_str(), &link) == 0 &&
               (link.st_mode & S_IWUSR) == 0) {
      ends.readers.emplace(target, process);
    }
  }
}

}  // namespace

std::vector<pid_t> readers_of(int fd) {
  std::error_code error;
  std::vector<std::string> channels = {
      fs::read_symlink(fmt::format("/proc/self/fd/{}", fd), error)};
  if (!(is_pipe(channels[0]) || is_terminal(channels[0])) || !trace::record::proc_is_ours())
    return {};
  Ends ends;
  for (const pid_t process : trace::record::all_processes()) {
    if (process != ::getpid()) add_ends(process, ends);
  }
  std::set<pid_t> found;
  for (std::size_t next = 0; next < channels.size(); ++next) {
    for (auto [reader, last] = ends.readers.equal_range(channels[next]); reader != last; ++reader) {
      if (!found.insert(reader->second).second) continue;
      for (auto [output, end] = ends.outputs.equal_range(reader->second); output != end; ++output) {
        channels.push_back(output->second);
      }
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace live
