#include "probe/target/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "probe/target/distribution.h"

namespace probe {

SourceText read_source(const dwarf::SourceFile& file, const dwarf::Die& unit,
                       const SiteSearch& search, const base::Span& span) {
  const Target& target = search.target;
  dwarf::SourceSearch places(file, unit, target.debug_info()->lines());
  std::optional<SourceText> source =
      !search.source_folder.empty()
          ? places.under(search.source_folder)
          : places.in_usual_places(target.code()->path(),
                                   target.is_program() ? "" : target.release());
  if (!source && search.progress && search.source_folder.empty()) {
    const auto path =
        elf::download_source(target.image().build_id, file.full_path, search.progress);
    source = places.at(path.value_or(""));
  }
  if (source) return std::move(*source);
  const std::string& other_version = places.other_version();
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
