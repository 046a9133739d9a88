#include "probe/site/source_lines.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "base/suggest.h"
#include "base/text.h"
#include "dwarf/scanner.h"

namespace probe {
namespace {

std::string file_name(std::string_view path) {
  return std::filesystem::path(path).filename();
}

/// "the nearest are vfs_read:3 and vfs_read:5"
std::string nearest_lines(SourceLines& source, unsigned line, const Point& point) {
  const std::set<unsigned> lines = source.lines();
  const auto after = lines.upper_bound(line);
  std::vector<std::string> names;
  const auto add = [&](unsigned each) {
    names.push_back(fmt::format("{}:{}", point.name ? point.name.text : point.file.text,
                                each - source.first_line()));
  };
  if (after != lines.begin()) add(*std::prev(after));
  if (after != lines.end()) add(*after);
  if (names.empty()) return {};
  return fmt::format("the nearest with code {} {}", names.size() == 1 ? "is" : "are",
                     fmt::join(names, " and "));
}

[[noreturn]] void fail_no_code(SourceLines& source, const Point& point) {
  const unsigned line = source.first_line() + *point.line;
  const std::set<unsigned> lines = source.lines();
  std::string hint = nearest_lines(source, line, point);
  if (!point.name)
    fail(point.span, fmt::format("line {} of {} has no code of its own", line, source.file().path),
         hint);
  if (!lines.empty() && line > *lines.rbegin()) {
    if (*point.line >= source.first_line() && *point.line <= *lines.rbegin()) {
      hint = fmt::format("a line after a function counts from its start; did you mean {}:{}?",
                         source.file().path, *point.line);
    }
    fail(point.span,
         fmt::format("'{}' has no code at or after its line {}", point.name.text, *point.line),
         hint);
  }
  fail(point.span,
       fmt::format("line {} of '{}' ({}:{}) has no code of its own", *point.line, point.name.text,
                   source.file().path, line),
       hint);
}

}  // namespace

std::vector<SourceLines> SourceLines::of_function(const NamedFunction& function, const Point& point,
                                                  const SiteSearch& search) {
  dwarf::DebugInfo& info = search.target.require_debug_info(point.span, "a line of source");
  std::vector<dwarf::Instance> instances = function.instances;
  for (const elf::Symbol& symbol : function.symbols) {
    if (const dwarf::Die die = function_described_at(symbol.address, search.target))
      instances.push_back({die, die});
  }
  std::vector<SourceLines> all;
  for (const dwarf::Instance& instance : instances) {
    SourceLines made(search);
    std::tie(made.file_, made.first_line_) = info.lines().declaration_of(instance.die);
    if (made.file_ == nullptr || (search.no_inlines && instance.is_inlined())) continue;
    auto same = std::ranges::find_if(all, [&](const SourceLines& each) {
      return each.file_ == made.file_ && each.first_line_ == made.first_line_;
    });
    if (same == all.end()) same = all.insert(same, std::move(made));
    same->instances_.push_back(instance);
  }
  if (all.empty())
    fail(point.span, fmt::format("the debuginfo has no lines for '{}'", function.name));
  return all;
}

SourceLines SourceLines::of_file(const Word& name, const SiteSearch& search) {
  dwarf::DebugInfo& info = search.target.require_debug_info(name.span, "a line of source");
  std::map<const dwarf::SourceFile*, std::vector<dwarf::Die>> named;
  std::set<std::string> similar;
  const std::string last = file_name(name.text);
  for (const dwarf::Die& unit : info.units().mentioning(last)) {
    std::set<const dwarf::SourceFile*> files;
    for (const dwarf::Row& row : info.lines().rows(unit)) files.insert(row.file);
    for (const dwarf::SourceFile* file : files) {
      if (file->is_named(name.text)) named[file].push_back(unit);
      if (file->path.ends_with(last)) similar.insert(file->path);
    }
  }
  // "fs/open.c" is the whole of one path, though it ends others.
  const std::string typed = std::filesystem::path(name.text).lexically_normal();
  const auto is_partial = [&](const auto& each) { return each.first->path != typed; };
  if (!std::ranges::all_of(named, is_partial)) std::erase_if(named, is_partial);
  if (named.size() == 1) {
    SourceLines made(search);
    std::tie(made.file_, made.units_) = *named.begin();
    return made;
  }
  if (!named.empty()) similar.clear();
  for (const auto& [file, units] : named) similar.insert(file->path);
  std::vector<std::string> shown(similar.begin(), similar.end());
  shown.resize(std::min<std::size_t>(shown.size(), 8));
  if (!named.empty()) {
    fail(name.span, fmt::format("{} names {} files", name.text, named.size()),
         fmt::format("write more of its path: {}", fmt::join(shown, ", ")));
  }
  fail(name.span,
       fmt::format("no code of {} comes from a file {}", search.target.title(), name.text),
       shown.empty()
           ? base::did_you_mean(
                 last, base::split(dwarf::debug_section(info.units().file(), "line_str"), '\0'))
           : fmt::format("paths match on whole components; there is {}", fmt::join(shown, ", ")));
}

LineSites& SourceLines::within(const dwarf::Die& function) {
  return functions_.try_emplace(function.id(), search_->target, function).first->second;
}

std::set<unsigned> SourceLines::lines() {
  std::set<unsigned> all;
  for (const dwarf::Instance& instance : instances_) {
    for (const unsigned line : within(instance.function).lines_of(instance.die)) all.insert(line);
  }
  for (const dwarf::Die& unit : units_) {
    for (const dwarf::Row& row : search_->target.debug_info()->lines().rows(unit)) {
      if (row.file == file_ && row.is_statement && row.line != 0 && !all.contains(row.line) &&
          search_->target.is_live_code(row.address)) {
        all.insert(row.line);
      }
    }
  }
  return all;
}

std::vector<Site> SourceLines::sites(unsigned line, unsigned column) {
  std::vector<dwarf::Die> functions;
  for (const dwarf::Instance& instance : instances_) {
    if (std::ranges::count(functions, instance.function) == 0)
      functions.push_back(instance.function);
  }
  for (const dwarf::Die& unit : units_) {
    for (const dwarf::Row& row : search_->target.debug_info()->lines().rows(unit)) {
      if (row.file != file_ || row.line != line) continue;
      if (!functions.empty() && functions.back().contains(row.address)) continue;
      const dwarf::Die function = search_->target.is_live_code(row.address)
                                      ? dwarf::function_at(unit, row.address)
                                      : dwarf::Die();
      if (function && std::ranges::count(functions, function) == 0) functions.push_back(function);
    }
  }
  std::vector<Site> all;
  for (const dwarf::Die& function : functions) {
    for (Site& site : within(function).of_line(file_, line, column)) {
      const dwarf::Die owner = site.owner();
      // The line may lie past the function's end, in another that was inlined beside it.
      if (first_line_ != 0 && owner &&
          search_->target.debug_info()->lines().declaration_of(owner).second != first_line_)
        continue;
      if (search_->no_inlines && owner != function) continue;
      all.push_back(std::move(site));
    }
  }
  return all;
}

SourceText SourceLines::text(const base::Span& span) const {
  return read_source(*file_, units_.empty() ? instances_[0].die.unit() : units_[0], *search_, span);
}

std::vector<Site> sites_of_lines(std::vector<SourceLines> sources, const Point& point) {
  std::vector<Site> all;
  std::optional<std::pair<SourceLines*, unsigned>> bare_match;
  for (SourceLines& source : sources) {
    if (point.line) {
      const std::uint64_t line = std::uint64_t{source.first_line()} + *point.line;
      if (line <= UINT32_MAX)
        std::ranges::move(source.sites(static_cast<unsigned>(line), point.column),
                          std::back_inserter(all));
      continue;
    }
    const SourceText text = source.text(point.pattern.span);
    const std::set<unsigned> lines = source.lines();
    const unsigned last = source.first_line() == 0 || lines.empty() ? UINT32_MAX : *lines.rbegin();
    for (unsigned line = std::max(source.first_line(), 1U);
         line <= last && line <= text.lines.size(); ++line) {
      if (!matches_lazily(point.pattern.text, text.lines[line - 1])) continue;
      if (!bare_match) bare_match.emplace(&source, line);
      if (lines.contains(line)) std::ranges::move(source.sites(line), std::back_inserter(all));
    }
  }
  if (!all.empty()) return all;
  if (point.line) fail_no_code(sources[0], point);
  if (bare_match) {
    const auto [source, line] = *bare_match;
    fail(point.pattern.span,
         fmt::format("the pattern matches {}:{}, which has no code of its own", source->file().path,
                     line),
         nearest_lines(*source, line, point));
  }
  fail(point.pattern.span,
       fmt::format("the pattern matches no line of {}",
                   point.name ? point.name.text : point.file.text),
       "it must match a whole line: put * before and after it");
}

}  // namespace probe
