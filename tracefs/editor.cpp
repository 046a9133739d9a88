#include "tracefs/editor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace tracefs {
namespace {

/// Fills in what `log` says last about `line`. An entry is three lines: the reason, the command,
/// and a caret under the command.
void explain(Refusal& refusal, std::string_view log, const std::string& line) {
  constexpr std::string_view kError = "error: ";
  const std::string command = "  Command: " + line;
  const std::vector<std::string_view> lines = base::lines(log);
  for (std::size_t index = 1; index + 1 < lines.size(); ++index) {
    const std::size_t reason = lines[index - 1].find(kError);
    if (base::trim(lines[index]) != base::trim(command) || reason == std::string_view::npos)
      continue;
    refusal.reason = lines[index - 1].substr(reason + kError.size());
    const std::size_t caret = std::min(lines[index + 1].find('^'), command.size() - 1);
    const std::size_t start = command.rfind(' ', caret) + 1;
    refusal.culprit = command.substr(start, command.find(' ', start) - start);
  }
}

}  // namespace

std::optional<Refusal> Editor::add(const Definition& definition) {
  if (definition.place.find('\\') == std::string::npos)
    return write(definition.kind, to_text(definition));
  const std::size_t colon = definition.place.rfind(':');
  const std::string file = unescape_path(std::string_view(definition.place).substr(0, colon));
  const base::Fd fd(::open(file.c_str(), O_PATH | O_CLOEXEC));
  if (!fd) return Refusal{.code = errno};
  Definition reachable = definition;
  reachable.place = fmt::format("/proc/self/fd/{}{}", fd.get(), definition.place.substr(colon));
  return write(definition.kind, to_text(reachable));
}

std::optional<Refusal> Editor::remove(ProbeKind kind, const EventName& event) {
  return write(kind, fmt::format("-:{}/{}", event.group, event.name));
}

std::optional<Refusal> Editor::write(ProbeKind kind, const std::string& line) {
  tracefs_.forget_probes();
  // O_TRUNC would delete every probe. The kernel takes one line in one write.
  base::Fd& fd = files_[kind];
  if (!fd)
    fd = base::Fd(::open(tracefs_.definitions_file(kind).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  const std::string text = line + '\n';
  if (fd && ::write(fd.get(), text.data(), text.size()) >= 0) return std::nullopt;
  Refusal refusal{.code = errno};
  explain(refusal, base::try_read_file(tracefs_.path("error_log")).value_or(""), line);
  return refusal;
}

}  // namespace tracefs
