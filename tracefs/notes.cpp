#include "tracefs/notes.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace tracefs {
namespace {

constexpr std::string_view kAttachment = ", \"kprobe-values ";

/// What a file of notes starts with.
std::string heading(const std::vector<Definition>& sites) {
  std::string text = "kprobe-notes 1\n";
  for (const Definition& site : sites) text += fmt::format("site {}\n", to_text(site));
  return text + "spec ";
}

}  // namespace

std::string attach_values(std::string format, const std::vector<schema::Value>& values) {
  if (std::ranges::all_of(values, &schema::Value::is_plain)) return format;
  while (format.ends_with('\n')) format.pop_back();
  format += fmt::format("{}{}", kAttachment, schema::version_for(values));
  for (const schema::Value& value : values) format += ';' + to_text(value);
  return format + "\"\n";
}

RecordedFormat split_values(std::string_view recorded) {
  while (recorded.ends_with('\n')) recorded.remove_suffix(1);
  const std::size_t start = recorded.rfind(kAttachment);
  if (start == std::string_view::npos || !recorded.ends_with('"')) return {.format = recorded};
  std::string_view text = recorded.substr(start + kAttachment.size());
  text.remove_suffix(1);
  const std::vector<std::string_view> items = base::split(text, ';');
  if (!schema::is_known_version(items.front())) {
    throw base::Error({.message = "the recording's probes were made by a later kprobe",
                       .hint = "upgrade, or pass --raw to see their fields as recorded"});
  }
  RecordedFormat result{.format = recorded.substr(0, start)};
  for (std::size_t index = 1; index < items.size(); ++index) {
    result.values.push_back(schema::parse_value(items[index]));
  }
  return result;
}

const std::string& NoteFolder::make() const {
  if (::mkdir(path_.c_str(), 0755) != 0 && errno != EEXIST) {
    throw base::system_error(errno, "cannot make " + path_, "run as root, with a writable /run");
  }
  return path_;
}

std::string NoteFolder::file(const EventName& event) const {
  return fmt::format("{}/{}", path_, event.text());
}

bool NoteFolder::has(const EventName& event) const {
  return ::access(file(event).c_str(), F_OK) == 0;
}

std::optional<Notes> NoteFolder::read(const std::vector<Definition>& sites) const {
  if (sites.empty()) return std::nullopt;
  const std::string text = base::try_read_file(file(sites.front().event)).value_or("");
  const std::string start = heading(sites);
  if (!text.starts_with(start)) return std::nullopt;
  const auto lines = base::split(std::string_view(text).substr(start.size()), '\n');
  Notes notes{.spec = std::string(lines.front())};
  for (std::size_t index = 1; index < lines.size(); ++index) {
    const std::string_view rest = lines[index].substr(lines[index].find(' ') + 1);
    if (lines[index].starts_with("place ")) notes.places.emplace_back(rest);
    if (lines[index].starts_with("value ")) notes.values.push_back(schema::parse_value(rest));
    if (const auto words = base::words(rest);
        lines[index].starts_with("file ") && words.size() == 2)
      notes.file = {base::parse_integer<std::uint64_t>(words[0]).value_or(0),
                    std::string(words[1])};
  }
  if (notes.places.size() != sites.size()) return std::nullopt;
  return notes;
}

void NoteFolder::write(const std::vector<Definition>& sites, const Notes& notes) const {
  (void)make();
  std::string text = heading(sites) + base::printable(notes.spec) + '\n';
  for (const std::string& place : notes.places) text += "place " + base::printable(place) + '\n';
  for (const schema::Value& value : notes.values) text += "value " + to_text(value) + '\n';
  if (notes.file) text += fmt::format("file {} {}\n", notes.file->inode, notes.file->build);
  base::replace_file(file(sites.front().event), text);
}

void NoteFolder::remove(const EventName& event) const {
  ::unlink(file(event).c_str());
}

}  // namespace tracefs
