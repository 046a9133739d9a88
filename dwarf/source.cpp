#include "dwarf/source.h"

#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "dwarf/scopes.h"

namespace dwarf {
namespace {

constexpr std::size_t kMaxSourceBytes = 256 << 20;

std::vector<std::string> kernel_source_folders(const std::string& release) {
  const std::size_t series_end = release.find_first_not_of("0123456789", release.find('.') + 1);
  const std::string series = release.substr(0, series_end);  // "6.1" of "6.1.0-18-amd64"
  return {"/lib/modules/" + release + "/source", "/lib/modules/" + release + "/build",
          "/usr/src/linux-source-" + series,     "/usr/src/linux-source-" + series + ".0",
          "/usr/src/linux-" + release,           "/usr/src/linux"};
}

}  // namespace

/// The unit's functions must stand on the lines that the debuginfo gives for them. Macros make up
/// some names, so only a name that the text has elsewhere counts against it, and a few of those
/// are outweighed by many that are in place.
bool SourceSearch::is_same_version(const SourceText& source, const std::string& text) const {
  constexpr std::size_t kInPlaceForEachMoved = 4;
  std::size_t in_place = 0;
  std::size_t moved = 0;
  for (const Instance& instance : instances_in(unit_)) {
    const std::string_view name = instance.die.name();
    if (!base::is_identifier(name) || lines_.file_of(instance.die) != &file_) continue;
    const unsigned line = instance.die.declared_line();
    if (line > source.lines.size()) return false;
    if (line > 0 && source.lines[line - 1].find(name) != std::string::npos) {
      ++in_place;
    } else if (text.find(std::string(name) + '(') != std::string::npos) {
      ++moved;
    }
  }
  return in_place >= kInPlaceForEachMoved * moved;
}

std::optional<SourceText> SourceSearch::at(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  const std::string text = base::read_file(path, kMaxSourceBytes);
  const std::vector<std::string_view> lines = base::lines(text);
  SourceText source{path, {lines.begin(), lines.end()}};
  if (is_same_version(source, text)) return source;
  if (other_version_.empty()) other_version_ = path;
  return std::nullopt;
}

std::optional<SourceText> SourceSearch::first_of(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (std::optional<SourceText> source = at(path)) return source;
  }
  return std::nullopt;
}

std::optional<SourceText> SourceSearch::under(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& whole : {file_.path, file_.full_path}) {
    paths.push_back(folder + '/' + whole);
    for (std::size_t slash = whole.find('/', 1); slash != std::string::npos;
         slash = whole.find('/', slash + 1)) {
      paths.push_back(folder + whole.substr(slash));
    }
  }
  return first_of(paths);
}

std::optional<SourceText> SourceSearch::in_usual_places(const std::string& image,
                                                        const std::string& kernel_release) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths = {file_.full_path, file_.path,
                                    "/usr/src/debug/" + file_.full_path,
                                    fs::path(image).parent_path() / file_.path};
  if (!kernel_release.empty()) {
    for (const std::string& folder : kernel_source_folders(kernel_release)) {
      paths.push_back(fs::path(folder) / file_.path);
    }
  }
  return first_of(paths);
}

}  // namespace dwarf
