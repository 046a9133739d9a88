#include "tracefs/tracefs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "tracefs/features.h"

namespace tracefs {
namespace {

constexpr const char* kBecomeRoot = "run as root, for example with sudo";

std::string_view noun(ProbeKind kind) {
  return kind == ProbeKind::kprobe ? "kprobe" : "uprobe";
}

std::vector<std::string> folders_matching(const std::string& parent, const std::string& glob) {
  std::vector<std::string> names;
  std::error_code error;
  if (!base::is_glob(glob)) {
    const bool is_plain = !glob.empty() && glob[0] != '.' && glob.find('/') == std::string::npos;
    if (is_plain && std::filesystem::is_directory(parent + '/' + glob, error))
      names.push_back(glob);
    return names;
  }
  for (const auto& entry : std::filesystem::directory_iterator(parent, error)) {
    const std::string name = entry.path().filename();
    if (base::glob_match(glob, name) && entry.is_directory(error)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

Tracefs Tracefs::find() {
  std::vector<std::string> roots = {"/sys/kernel/tracing"};
  if (::access("/sys/kernel/tracing/events", X_OK) == 0) return Tracefs(roots.front());
  const std::string mounts = base::try_read_file("/proc/self/mounts").value_or("");
  for (const std::string_view line : base::lines(mounts)) {
    const std::vector<std::string_view> words = base::words(line);
    if (words.size() > 2 && words[2] == "tracefs") roots.emplace_back(words[1]);
    if (words.size() > 2 && words[2] == "debugfs")
      roots.push_back(std::string(words[1]) + "/tracing");
  }
  std::string denied;
  for (const std::string& root : roots) {
    if (::access((root + "/events").c_str(), X_OK) == 0) return Tracefs(root);
    if (errno == EACCES && denied.empty()) denied = root;
  }
  if (!denied.empty())
    throw base::system_error(EACCES, "cannot use tracefs at " + denied, kBecomeRoot);
  if (::access(roots.front().c_str(), F_OK) != 0) {
    throw base::Error({.message = "this kernel has no tracefs",
                       .hint = "boot a kernel built with CONFIG_FTRACE=y, with /sys mounted"});
  }
  throw base::Error({.message = "tracefs is not mounted",
                     .hint = "as root: mount -t tracefs tracefs /sys/kernel/tracing"});
}

std::string Tracefs::path(std::string_view name) const {
  return fmt::format("{}/{}", root_, name);
}

std::string Tracefs::definitions_file(ProbeKind kind) const {
  return path(fmt::format("{}_events", noun(kind)));
}

std::string Tracefs::read(std::string_view name) const {
  const std::string file = path(name);
  const base::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) {
    const int code = errno;
    throw base::system_error(code, "cannot read " + file, code == EACCES ? kBecomeRoot : "");
  }
  return base::read_all(fd.get(), file);
}

std::vector<EventName> Tracefs::events(const std::string& group, const std::string& name) const {
  std::vector<EventName> found;
  for (const std::string& each_group : folders_matching(path("events"), group)) {
    for (std::string& each : folders_matching(path("events/" + each_group), name)) {
      found.push_back({each_group, std::move(each)});
    }
  }
  return found;
}

std::optional<std::uint64_t> Tracefs::id(const EventName& event) const {
  const std::string name = fmt::format("events/{}/{}/id", event.group, event.name);
  if (::access(path(name).c_str(), F_OK) != 0 && errno != EACCES) return std::nullopt;
  return base::parse_integer<std::uint64_t>(base::trim(read(name)));
}

std::string Tracefs::recorded_format(const EventName& event) const {
  std::string format = read(fmt::format("events/{}/{}/format", event.group, event.name));
  const std::optional<Notes> notes = notes_of(event);
  return notes ? attach_values(std::move(format), notes->values) : format;
}

std::optional<Notes> Tracefs::notes_of(const EventName& event) const {
  if (!notes_.has(event)) return std::nullopt;
  const auto sites = probes().find(event);
  return sites == probes().end() ? std::nullopt : notes_.read(sites->second);
}

std::optional<FileChange> Tracefs::file_change(const EventName& event) const {
  const std::optional<Notes> notes = notes_of(event);
  if (!notes || !notes->file) return std::nullopt;
  return find_change(probes().at(event).front(), *notes->file);
}

std::vector<Definition> Tracefs::definitions(ProbeKind kind) const {
  if (::access(definitions_file(kind).c_str(), F_OK) != 0) return {};
  const std::string text = read(fmt::format("{}_events", noun(kind)));
  std::vector<Definition> result;
  for (const std::string_view line : base::lines(text)) {
    if (auto definition = parse_definition(line, kind)) result.push_back(std::move(*definition));
  }
  return result;
}

const Probes& Tracefs::probes() const {
  if (probes_) return *probes_;
  Probes found;
  for (const ProbeKind kind : {ProbeKind::kprobe, ProbeKind::uprobe}) {
    for (const Definition& site : definitions(kind)) found[site.event].push_back(site);
  }
  return probes_.emplace(std::move(found));
}

std::map<EventName, Counts> Tracefs::counts() const {
  // A profile has a line for each site in the order of the definitions, but names no groups:
  // "EVENT HITS MISSES" for a kprobe and "PATH EVENT HITS" for a uprobe.
  std::map<EventName, Counts> result;
  for (const ProbeKind kind : {ProbeKind::kprobe, ProbeKind::uprobe}) {
    const std::vector<Definition> sites = definitions(kind);
    if (sites.empty()) continue;
    const std::string text = read(fmt::format("{}_profile", noun(kind)));
    const std::size_t name = kind == ProbeKind::kprobe ? 0 : 1;
    auto next = sites.begin();
    for (const std::string_view line : base::lines(text)) {
      const std::vector<std::string_view> words = base::words(line);
      if (words.size() != 3) continue;
      const auto site = std::find_if(next, sites.end(), [&](const Definition& candidate) {
        return candidate.event.name == words[name];
      });
      if (site == sites.end()) continue;  // Added between the two reads.
      next = site + 1;
      Counts& counts = result[site->event];
      counts.hits += base::parse_integer<std::uint64_t>(words[name + 1]).value_or(0);
      if (kind == ProbeKind::kprobe) {
        counts.misses += base::parse_integer<std::uint64_t>(words[2]).value_or(0);
      }
    }
  }
  return result;
}

void Tracefs::require(ProbeKind kind) const {
  const std::string file = definitions_file(kind);
  if (::access(file.c_str(), W_OK) == 0) {
    if (has_multi_site_events(*this)) return;
    throw base::Error({.message = "this kernel cannot give one event several sites",
                       .hint = "boot Linux 5.4 or later"});
  }
  if (errno != ENOENT) {
    const int code = errno;
    throw base::system_error(code, "cannot write " + file,
                             code == EROFS ? "mount -o remount,rw " + root_ : kBecomeRoot);
  }
  throw base::Error(
      {.message = fmt::format("this kernel has no {}s: there is no {}", noun(kind), file),
       .hint = fmt::format("boot a kernel built with CONFIG_{}PROBE_EVENTS=y",
                           kind == ProbeKind::kprobe ? 'K' : 'U')});
}

}  // namespace tracefs
