#include "probe/target/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "probe/target/distribution.h"

namespace probe {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxSourceBytes = 256 << 20;

std::vector<std::string> candidates(const dwarf::SourceFile& file, const SiteSearch& search) {
  std::vector<std::string> paths;
  const Target& target = search.target;
  if (!search.source_folder.empty()) {
    // The folder may stand for any leading part of the path.
    for (const std::string& whole : {file.path, file.full_path}) {
      for (std::size_t at = 0; at != std::string::npos; at = whole.find('/', at + 1)) {
        paths.push_back(search.source_folder + '/' + whole.substr(at == 0 ? 0 : at + 1));
      }
    }
    return paths;
  }
  paths = {file.full_path, file.path, "/usr/src/debug/" + file.full_path};
  std::vector<std::string> folders = {fs::path(target.code()->path()).parent_path()};
  if (!target.is_program()) {
    const std::string& release = target.release();
    const std::string series = series_of(release);
    folders.insert(folders.end(),
                   {"/lib/modules/" + release + "/source", "/lib/modules/" + release + "/build",
                    "/usr/src/linux-source-" + series, "/usr/src/linux-source-" + series + ".0",
                    "/usr/src/linux-" + release, "/usr/src/linux"});
  }
  for (const std::string& folder : folders) paths.push_back(fs::path(folder) / file.path);
  return paths;
}

/// Whether the functions of `unit` stand on the lines that the debuginfo gives for them. Macros
/// make up some names, so only a name that the text has elsewhere counts against it.
bool is_same_version(const SourceText& source, const std::string& text,
                     const dwarf::SourceFile& file, const dwarf::Die& unit, dwarf::Lines& lines) {
  int balance = 0;
  for (const dwarf::Instance& instance : dwarf::instances_in(unit)) {
    const std::string_view name = instance.die.name();
    if (!base::is_identifier(name) || lines.file_of(instance.die) != &file) continue;
    const unsigned line = instance.die.declared_line();
    if (line > source.lines.size()) return false;
    if (line > 0 && source.lines[line - 1].find(name) != std::string::npos) {
      ++balance;
    } else if (text.find(std::string(name) + '(') != std::string::npos) {
      balance -= 4;
    }
  }
  return balance >= 0;
}

}  // namespace

SourceText read_source(const dwarf::SourceFile& file, const dwarf::Die& unit,
                       const SiteSearch& search, const base::Span& span) {
  std::string other_version;
  const auto try_path = [&](const std::string& path) -> std::optional<SourceText> {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return std::nullopt;
    const std::string text = base::read_file(path, kMaxSourceBytes);
    const std::vector<std::string_view> lines = base::lines(text);
    SourceText source{path, {lines.begin(), lines.end()}};
    if (is_same_version(source, text, file, unit, search.target.debug_info()->lines()))
      return source;
    if (other_version.empty()) other_version = path;
    return std::nullopt;
  };
  for (const std::string& path : candidates(file, search)) {
    if (auto source = try_path(path)) return std::move(*source);
  }
  if (search.progress && search.source_folder.empty()) {
    const auto path =
        elf::download_source(search.target.image().build_id, file.full_path, search.progress);
    if (auto source = try_path(path.value_or(""))) return std::move(*source);
  }
  if (!other_version.empty()) {
    fail(span,
         fmt::format("{} is not the version that {} was built from", other_version,
                     search.target.title()),
         "name the matching source tree with -s FOLDER");
  }
  fail(span,
       fmt::format("cannot find the source file {}{}", file.path,
                   search.source_folder.empty() ? "" : " in " + search.source_folder),
       search.target.is_program() ? "name the folder of the source with -s FOLDER"
                                  : cures_for(search.target.release()).source +
                                        "; or name the source's folder with -s FOLDER");
}

bool matches_lazily(std::string pattern, std::string line) {
  const auto is_blank = [](unsigned char c) { return std::isspace(c) != 0; };
  for (std::size_t at = 0; (at = pattern.find("\\ ", at)) != std::string::npos;)
    pattern.erase(at, 1);
  std::erase_if(pattern, is_blank);
  std::erase_if(line, is_blank);
  // "a[i]" is more often an index than a class of characters.
  std::string literal;
  for (const char c : pattern) literal += c == '[' ? std::string("\\[") : std::string(1, c);
  return base::glob_match(pattern, line) || base::glob_match(literal, line);
}

}  // namespace probe
